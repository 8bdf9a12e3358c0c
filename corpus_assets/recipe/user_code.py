"""The user's own function, which a recipe names as `module:function`.

Finding it runs nothing: the module is read from beside the recipe, with every module there that
it imports. Workers run those very bytes, so a result always matches its fingerprint, even where a
file is edited during a build or between two builds of one process. A module that is not beside
the recipe is imported in the usual way. Helpers and the files of `depends` are fingerprinted too,
and a task fails where one of them has changed under it.
"""

import ast
import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import cache_from_source, find_spec, spec_from_loader
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import AfterValidator

from corpus_assets.errors import DataError, RecipeError, suggest
from corpus_assets.recipe.user_files import (
    OWN_PACKAGE,
    WatchedFile,
    depended_on,
    helpers,
    imported_names,
    with_parents,
)
from corpus_assets.store.activity import in_step
from corpus_assets.store.fingerprint import fingerprint


def _check_reference(reference: str) -> str:
    module, _, function = reference.rpartition("/")[2].partition(":")
    is_named = all(map(str.isidentifier, [*module.split("."), function]))
    if not is_named or module.endswith(".py") or reference.startswith(("/", "~")):
        raise ValueError(
            f'"{reference}" does not name a function. Write "module:function": for score() in '
            'filters.py beside the recipe, "filters:score".'
        )
    return reference


FunctionName = Annotated[str, AfterValidator(_check_reference)]


@dataclass(frozen=True)
class _Module(SourceLoader):
    """A module as it was when it was fingerprinted. It neither reads nor writes bytecode."""

    path: str
    source: bytes

    def get_filename(self, fullname: str) -> str:
        return self.path

    def get_data(self, path: str) -> bytes:
        return self.source if path == self.path else Path(path).read_bytes()


class _Finder(MetaPathFinder):
    def __init__(self) -> None:
        self._modules: dict[str, _Module] = {}
        self._files: dict[Path, str] = {}  # with the digest that loaded modules have seen

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        module = self._modules.get(fullname)
        return spec_from_loader(fullname, module) if module else None

    def serve(self, modules: dict[str, _Module], files: Sequence[WatchedFile]) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        unseen = {f.path: f.digest for f in files if self._files.get(f.path) != f.digest}
        if unseen or any(self._modules.get(name, new) != new for name, new in modules.items()):
            for name in self._modules:  # an unchanged one may hold on to a changed one
                sys.modules.pop(name, None)
            self._modules.clear()
            self._files |= unseen
            _forget_helpers({path for path in self._files if path.suffix == ".py"})
        for name in modules.keys() - self._modules.keys():
            sys.modules.pop(name, None)
        self._modules |= modules

    def forget(self, file: WatchedFile) -> None:
        """What was loaded may have seen other content than was fingerprinted."""
        self._files[file.path] = ""

    def is_taken(self, name: str, path: str) -> bool:
        """Whether a library in use has this name."""
        if name in self._modules or name not in sys.modules:
            return False
        loaded = getattr(sys.modules[name], "__file__", None)
        return loaded is not None and Path(loaded).resolve() != Path(path).resolve()


def _forget_helpers(paths: set[Path]) -> None:
    stems = {path.parent.name if path.stem == "__init__" else path.stem for path in paths}
    for name, module in list(sys.modules.items()):
        if name.rpartition(".")[2] in stems and not name.startswith(OWN_PACKAGE):
            file = getattr(module, "__file__", None)
            if file and Path(file).resolve() in paths:
                del sys.modules[name]
    for path in paths:
        # Python trusts bytecode whose source has the same size and second.
        with suppress(OSError):
            Path(cache_from_source(str(path))).unlink()
    importlib.invalidate_caches()


_FINDER = _Finder()
_imported: dict[str, str] = {}  # the digest that each installed module had when it was imported
_found: set[str] = set()


@dataclass(frozen=True)
class UserFunction:
    """Pickles, for workers. Its errors point to the recipe's key `option`."""

    reference: str
    digest: str  # of its source: what goes into a fingerprint
    option: str
    modules: dict[str, _Module]
    files: Sequence[WatchedFile] = ()

    @contextmanager
    def running(self) -> Iterator[Callable[..., Any]]:
        """The function, for a batch of calls, during which a crash or a hang is laid to it."""
        self._require_unchanged()
        with in_step(self.reference):
            yield self.load()
        self._require_unchanged()

    def _require_unchanged(self) -> None:
        if changed := next((file for file in self.files if file.has_changed()), None):
            _FINDER.forget(changed)
            raise DataError(
                f'{changed.path}, which "{self.reference}" depends on, has changed during the '
                "build or cannot be read. Build again once it is written.",
                self.option,
            )

    def load(self) -> Callable[..., Any]:
        """Import it, or take it from the last time where nothing has changed."""
        name, _, function = self.reference.rpartition("/")[2].partition(":")
        _FINDER.serve(self.modules, self.files)
        try:
            module = importlib.import_module(name)
            if not self.modules and _imported.setdefault(name, self.digest) != self.digest:
                module, _imported[name] = importlib.reload(module), self.digest
        except (Exception, SystemExit) as error:
            message = f'"{name}" cannot be imported: {self._describe(error)}.'
            raise RecipeError(message, self.option) from error
        if not callable(found := getattr(module, function, None)):
            own = [k for k, v in vars(module).items() if getattr(v, "__module__", None) == name]
            message = f'"{name}" has no function "{function}". {suggest(function, own)}'
            raise RecipeError(message, self.option)
        return cast(Callable[..., Any], found)

    def __call__(self, *arguments: Any) -> Any:
        with self.running() as function:
            try:
                return function(*arguments)
            except (Exception, SystemExit) as error:
                raise self.failure(error) from error

    def failure(self, error: BaseException) -> DataError:
        """What to raise where the function itself raised `error`."""
        return DataError(f'"{self.reference}" raised {self._describe(error)}.', self.option)

    def _describe(self, error: BaseException) -> str:
        paths = {module.path for module in self.modules.values()}
        own = [at for at in traceback.extract_tb(error.__traceback__) if at.filename in paths]
        where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        return f"{type(error).__name__}: {error}{where}"


def find_function(
    reference: str, base: Path, option: str, depends: Sequence[str] = ()
) -> UserFunction:
    """`base` is the recipe's folder. A module elsewhere is written `folder/module:function`."""
    _found.add(reference)
    depended = list(depended_on(depends, base, option))
    name, base = _module_of(reference, base)
    modules: dict[str, _Module] = {}
    trees: list[ast.AST] = []
    wanted, unfound = list(with_parents(name)), set()
    is_own = _file_of(name, base) is not None
    while wanted:
        if (each := wanted.pop()) in modules or each in unfound:
            continue
        if not is_own or not (path := _file_of(each, base)):
            unfound.add(each)
            continue
        if each in sys.stdlib_module_names or _FINDER.is_taken(each, str(path)):
            raise RecipeError(f'{path} would hide the library "{each}". Rename it.', option)
        modules[each] = module = _Module(str(path), path.read_bytes() if path.is_file() else b"")
        trees.append(_parse(module, option))
        package = each if module.is_package(each) else each.rpartition(".")[0]
        wanted += imported_names(trees[-1], package)
    if is_own:
        digest = fingerprint({each: modules[each].source.hex() for each in sorted(modules)})
    else:
        digest = _installed_digest(name, base, option)
    unfound = {each for each in unfound if each.partition(".")[0] not in modules}
    served = {Path(module.path).resolve() for module in modules.values()}
    files = [file for file in helpers(trees, unfound, base) if file.path not in served]
    if files := [*files, *depended]:
        digest = fingerprint(digest, [[file.name, file.digest] for file in files])
    return UserFunction(reference, digest, option, modules, files)


def was_any_found() -> bool:
    """Tell whether a recipe that this process read has named a function."""
    return bool(_found)


def _module_of(reference: str, base: Path) -> tuple[str, Path]:
    folder, _, rest = reference.rpartition("/")
    return rest.partition(":")[0], Path(os.path.normpath(base / folder))


def is_beside(reference: str, base: Path) -> bool:
    """Whether the function's module is the user's own, rather than an installed one."""
    name, folder = _module_of(reference, base)
    is_named = ":" in reference and all(map(str.isidentifier, name.split(".")))
    return is_named and _file_of(name, folder) is not None


def _file_of(name: str, base: Path) -> Path | None:
    """A folder of modules with no `__init__.py` counts as having an empty one."""
    stem = base.joinpath(*name.split("."))
    package, module = stem / "__init__.py", stem.with_suffix(".py")
    if package.is_file() or module.is_file():
        return package if package.is_file() else module
    if any(stem.rglob("*.py")) and not _is_library(name.partition(".")[0]):
        return package
    return None


def _is_library(name: str) -> bool:
    spec = find_spec(name)
    return bool(spec and spec.origin and not isinstance(spec.loader, _Module))


def _parse(module: _Module, option: str) -> ast.AST:
    try:
        return ast.parse(module.source, module.path)
    except SyntaxError as error:
        raise RecipeError(f"{module.path}, line {error.lineno}: {error.msg}.", option) from None


def _installed_digest(name: str, base: Path, option: str) -> str:
    try:
        spec = find_spec(name)
    except ImportError:
        spec = None
    if spec is None or isinstance(spec.loader, _Module):
        path = base.joinpath(*name.split(".")).with_suffix(".py")
        raise RecipeError(f'There is no {path}, and no installed module "{name}".', option)
    source = Path(spec.origin).read_bytes() if spec.origin and spec.has_location else b""
    return fingerprint(source.hex())
