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

    project = open_project(recipe, data, overrides=overrides)
    path = write_report(FinishedBuild(project))
    named = str(data.expanduser() / path.relative_to(project.data.root))
    if as_json:
        print_json({"report": named})
    else:
        say(f"Wrote {named}. Open it in a browser:")
        say((path.as_uri(), "underline"), indent=2)
