"""`corpus report`."""

from corpus_assets.cli.arguments import DEFAULT_DATA, AsJson, DataDir, Overrides, RecipePath
from corpus_assets.cli.terminal import print_json, say
from corpus_assets.extras import require_extra


def report(
    recipe: RecipePath = None,
    overrides: Overrides = None,
    data: DataDir = DEFAULT_DATA,
    as_json: AsJson = False,
) -> None:
    """Write one self-contained HTML page about the last build."""
    require_extra("report", "The report")
    from corpus_assets.pipeline.project import open_project
    from corpus_assets.reports.finished_build import FinishedBuild
    from corpus_assets.reports.report.page import write_report
    from corpus_assets.store.data_folder import named_through

    project = open_project(recipe, data, overrides=overrides)
    path = write_report(FinishedBuild(project))
    name = path.relative_to(project.data.root).as_posix()
    if project.data.store.is_remote:
        project.data.write(name, path.read_bytes())
    named = named_through(data, name)
    if as_json:
        print_json({"report": named})
    else:
        say(f"Wrote {named}. Open it in a browser:")
        say((path.as_uri(), "underline"), indent=2)
