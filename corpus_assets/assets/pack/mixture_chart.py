"""The picture of a mixture that Dagster shows."""

from base64 import b64encode
from html import escape

from corpus_assets.packs.manifest import Share


def mixture_chart(sources: dict[str, Share]) -> str:
    """Two bars a source. Drawn by hand: importing a plotting library would slow every build."""
    left = 16 + 8 * max(map(len, sources), default=0)
    bars = {
        ("planned", "#b3b9c7"): _shares([each.planned_tokens for each in sources.values()]),
        ("actual", "#4f43dd"): _shares([each.tokens for each in sources.values()]),
    }
    largest = max((share for shares in bars.values() for share in shares), default=0)
    marks = []
    for row, name in enumerate(sources):
        top = 8 + 36 * row
        marks.append(f'<text x="{left - 8}" y="{top + 18}" text-anchor="end">{escape(name)}</text>')
        for line, ((label, colour), shares) in enumerate(bars.items()):
            share, y = shares[row], top + 14 * line
            width = round(240 * share / (largest or 1))
            marks.append(
                f'<rect x="{left}" y="{y}" width="{width}" height="12" fill="{colour}"/>'
                f'<text x="{left + width + 6}" y="{y + 11}">{share:.1%} {label}</text>'
            )
    picture = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + 350}" '
        f'height="{8 + 36 * len(sources)}" font-family="sans-serif" font-size="12">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(marks)}</svg>'
    )
    address = f"data:image/svg+xml;base64,{b64encode(picture.encode()).decode()}"
    return f"![Planned and actual shares of the train tokens]({address})"


def _shares(counts: list[int]) -> list[float]:
    total = sum(counts) or 1
    return [count / total for count in counts]
