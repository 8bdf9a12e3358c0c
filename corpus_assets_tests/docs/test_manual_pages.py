import json
import re
import shlex

import jsonschema
import pytest
import typer
import yaml

from corpus_assets.cli.main import application
from corpus_assets.pipeline.project import open_project
from corpus_assets.recipe.sections.source import SourceOptions
from corpus_assets.recipe.starters import STARTERS
from corpus_assets_tests.workshop import CHECKOUT
from docs import reference

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]


def blocks(*languages):
    for page in PAGES:
        fences = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text("utf-8"))
        for number, (language, text) in enumerate(fences):
            if language in languages:
                yield pytest.param(text, id=f"{page.name}-{number}")


def whole_recipe(text):
    """A page may show only the keys that it is about."""
    shown = yaml.safe_load(text)
    if shown.keys() <= SourceOptions.model_fields.keys():
        shown = {"sources": {"web": {"files": "a.jsonl", **shown}}}
    sources = {name: {"files": "a.jsonl"} for name in ("stories", "web")}
    return {"sources": sources, "packs": {"main": {"seq_len": 8}}, **shown}


@pytest.mark.parametrize("file", reference.FILES)
def test_the_reference_is_what_make_docs_writes(file):
    assert (CHECKOUT / "docs" / file).read_text("utf-8") == reference.FILES[file]()


@pytest.fixture(scope="module")
def schema():
    content = json.loads((CHECKOUT / "docs/recipe.schema.json").read_bytes())
    return jsonschema.Draft202012Validator(content)


@pytest.mark.parametrize(
    "text", [*blocks("yaml"), *(pytest.param(p.read_text(), id=n) for n, p in STARTERS.items())]
)
def test_each_recipe_loads_and_fits_the_schema(shop, schema, text):
    recipe = whole_recipe(text)
    if "extends" in recipe:  # its page's own test builds it, with its base
        schema.validate(yaml.safe_load(text))
        return
    project = open_project(shop.write("recipe.yaml", yaml.safe_dump(recipe, sort_keys=False)))
    assert list(project.recipe.sources) == list(recipe["sources"])
    schema.validate(recipe)


@pytest.mark.parametrize(
    "wrong", ["shard: 2", "clean: [gopher]", "clean: [{length: {max: 1}}]", "tokenizer: {laod: x}"]
)
def test_the_schema_refuses_a_misspelt_key(schema, wrong):
    assert not schema.is_valid(whole_recipe(wrong))


@pytest.mark.parametrize(
    "text", [block for block in blocks("sh", "console") if "corpus " in block.values[0]]
)
def test_each_command_takes_the_arguments_shown(text):
    commands = typer.main.get_command(application()).commands
    for line in re.findall(r"(?m)^(?:\$ )?corpus (.*)$", text):
        name, *arguments = shlex.split(line, comments=True)
        assert commands[name].make_context(name, arguments).params


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
