"""What `lines/<s>` hands on: a part for each part of the source that loses lines, and a summary."""

CUTS_FILE = "cuts.npy"  # three rows: a document's row, and a start and a stop in its bytes
SUMMARY = ""  # the name of the part whose stats are the totals and the commonest lines


def use_key(stage: str, source: str, use: int) -> str:
    """An asset for one use of `repeated_lines` in a source's steps, which are counted from 1."""
    return f"{stage}/{source}" + f"/{use}" * (use > 1)
