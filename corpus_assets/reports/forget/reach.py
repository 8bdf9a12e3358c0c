"""Lists where a forgotten document may live on, though the data folder no longer holds it."""

from collections.abc import Iterator

from corpus_assets.assets.pack.earlier import earlier_assets
from corpus_assets.forgetting.marks import Marks
from corpus_assets.pipeline.asset import Graph
from corpus_assets.pipeline.in_use import InUse
from corpus_assets.pipeline.purge import packs_of
from corpus_assets.reports.forget.holdings import Holdings
from corpus_assets.reports.forget.search import Findings
from corpus_assets.wording import listed


def out_of_reach(graph: Graph, holdings: Holdings, found: Findings) -> list[str]:
    data, marks = graph.project.data, found.marks
    lines = [line for asset in graph.assets.values() for line in asset.out_of_reach(marks)]
    lines += _kept_for_others(graph, holdings, marks)
    lines += (
        f'Whatever the server of the model "{n}" kept of its prompts.'
        for n in graph.project.recipe.models
    )
    if data.names("answers"):
        lines.append(
            "A model's cached answers about documents that are stored no more, unless they "
            'contain a --text. "corpus gc --answers" deletes them.'
        )
    if origins := [each.origin for each in found.documents if each.current]:
        lines.append(f"Your input, which is never changed: {listed(list(dict.fromkeys(origins)))}.")
    if data.store.is_remote:
        lines.append(
            f"Old versions of objects in {data.address}, if the bucket keeps them. And "
            "CORPUS_CACHE on other machines that built or read there: delete that folder."
        )
    lines.append(
        "Copies that were published or made by hand, backups, and the tokenizers, scorers and "
        'models that were trained on earlier packs. "corpus verify --absent" checks any pack.'
    )
    return list(dict.fromkeys(lines))


def _kept_for_others(graph: Graph, holdings: Holdings, marks: Marks) -> Iterator[str]:
    def is_in(keys: set[str]) -> bool:
        tables = (rows for _, rows in holdings.stored(sorted(keys)))
        return any(marks.holds(rows, rows["hash"].to_numpy()).any() for rows in tables)

    named = {each for asset in earlier_assets(graph) for each in asset.ids}  # which tell of these
    read = InUse(graph.project.data).read - named
    for kept in (p for p in holdings.packs if p.pack.manifest.id in read and p.holds(marks)):
        yield f"The pack in {kept.name}, which stays because another recipe comes after it."
    for name in (name for name, keys in holdings.benchmarks.items() if is_in(keys)):
        yield f'The benchmark "{name}" has it as an item. Remove it there.'
    for name, keys in holdings.recipes.items():
        if is_in(keys) or any(each.holds(marks) for each in packs_of(graph.project.data, name)):
            yield f'The recipe "{name}" keeps it in this data folder too. Run this for that recipe.'
