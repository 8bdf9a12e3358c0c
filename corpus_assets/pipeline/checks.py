"""What must hold before a pack is published."""

from corpus_assets.errors import DataError
from corpus_assets.pipeline.asset import Outputs
from corpus_assets.pipeline.ledger import Ledger
from corpus_assets.pipeline.project import Project
from corpus_assets.schemas.tables import add_counts
from corpus_assets.sources.storing import BAD_ROWS_SHOWN


def require_readable_sources(project: Project, upstream: Outputs) -> None:
    """No source is empty, and none has more bad rows than it allows."""
    for name, source in project.recipe.sources.items():
        stats = [part.stats for part in upstream.all(f"source/{name}")]
        read = sum(each["read"] for each in stats)
        dropped = add_counts(each["dropped"] for each in stats)
        bad = sum(count for reason, count in dropped.items() if reason.startswith("bad_row."))
        where = project.file.where(("sources", name))
        if read and bad / read > source.max_bad_rows:
            first = [row for each in stats for row in each["bad_rows"]][:BAD_ROWS_SHOWN]
            raise DataError(
                f'{bad:,} of the {read:,} rows of source "{name}" cannot be read, which is more '
                f'than "max_bad_rows: {source.max_bad_rows:g}" allows ({where}). Mend them or '
                "raise it. The first:\n  " + "\n  ".join(first)
            )
        if not any(each["documents"] for each in stats):
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
            cause = f"all of its rows were dropped: {reasons}" if read else "its input has no rows"
            raise DataError(
                f'Source "{name}" is empty: {cause}. Check its files and its options ({where}).'
            )


def require_balanced(ledger: Ledger) -> None:
    for name, entry in ledger.items():
        if (counted := entry["kept"] + sum(entry["dropped"].values())) != entry["read"]:
            raise DataError(
                f'The ledger of source "{name}" does not balance: {entry["read"]:,} rows were '
                f"read, and {counted:,} kept or dropped. This is a fault in Corpus Assets; "
                "please report it. No pack was published."
            )
