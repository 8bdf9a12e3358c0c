"""A score's histogram, with a bar under it for each slice. Dagster and the report both show it.

Drawn by hand: importing a plotting library would slow every build.
"""

from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from corpus_assets.assets.scores.distribution import SliceRange, as_score
from corpus_assets.schemas.scores import Scores
from corpus_assets.wording import compact, number

BINS = 40
COUNTED_BINS = 8  # whole scores get a bar each, with its count where they are this few
WIDTH, MARGIN, BASE, BAND = 330, 6, 110, 30  # in pixels; the bars stand on BASE


class Colors(NamedTuple):
    ink: str = "#1c2430"
    bars: str = "#b3b9c7"
    paper: str = "white"
    slices: Mapping[str, str] = {}


def histogram(
    values: Scores, bands: Sequence[SliceRange], label: str, colors: Colors, scored: int
) -> str:
    """Draw a sample of `scored` values as SVG. The two outer bins also hold the outliers."""
    cuts = [band.lowest for band in bands]
    low = min([float(np.quantile(values, 0.002, method="lower")), *cuts])
    high = max([float(np.quantile(values, 0.998, method="higher")), *cuts])
    bins, half = BINS, 0.0
    if (values == values.round()).all() and values.max() - values.min() < BINS and abs(high) < 1e9:
        low, high, half = values.min() - 0.5, values.max() + 0.5, 0.5
        bins = round(high - low)
    elif high - low <= 1e-12 * abs(high):
        reach = max(abs(high) / 100, 0.5)
        low, high = low - reach, high + reach
    inner = WIDTH - 2 * MARGIN

    def x(value: float) -> float:
        return round(MARGIN + inner * (min(max(value, low), high) - low) / (high - low), 1)

    def text(at: float, y: int, anchor: str, words: str) -> str:
        place = f'x="{at}" y="{y}" text-anchor="{anchor}"'
        return f'<text {place} style="fill: {colors.ink}">{escape(words)}</text>'

    def box(left: float, y: float, width: float, height: float, color: str) -> str:
        size = f'width="{width:.1f}" height="{height:.1f}"'
        return f'<rect x="{left:.1f}" y="{y:.1f}" {size} style="fill: {color}"/>'

    total = BASE + 22 + BAND * len(bands)
    marks = [box(0, 0, WIDTH, total, colors.paper), box(MARGIN, BASE, inner, 1, colors.bars)]
    counts = np.histogram((np.clip(values, low, high) - low) / (high - low), bins, (0, 1))[0]
    for at in np.flatnonzero(counts).tolist():
        height = max((BASE - 16) * counts[at] / counts.max(), 2)
        left = MARGIN + inner * at / bins
        marks.append(box(left, BASE - height, inner / bins - 0.8, height, colors.bars))
        if bins <= COUNTED_BINS or at == counts.argmax():
            middle = round(min(max(left + inner / bins / 2, 20), WIDTH - 20), 1)
            count = compact(counts[at] * scored / len(values))
            marks.append(text(middle, round(BASE - height - 3), "middle", count))
    ticks = [(low, "start"), ((low + high) / 2, "middle"), (high, "end")]
    if half:
        ticks = [(low + half + at, "middle") for at in range(0, bins, -(-bins // COUNTED_BINS))]
    marks += [text(x(value), BASE + 15, anchor, number(value, 4)) for value, anchor in ticks]
    for row, band in enumerate(bands):
        top, left, right = BASE + 22 + BAND * row, x(band.lowest - half), x(band.highest + half)
        color = colors.slices.get(band.name, "#4f43dd")
        marks.append(box(left, top + 2, max(right - left, 2), 6, color))
        for end, is_cut in (
            (left, band.lowest > values.min()),
            (right, band.highest < values.max()),
        ):
            if is_cut:
                style = f"stroke: {colors.ink}; stroke-dasharray: 3 2"
                marks.append(f'<path d="M{end} 0V{BASE}" style="{style}"/>')
        words = f"{band.name}: {as_score(band.lowest)} to {as_score(band.highest)}"
        needed = 7 * len(words)
        marks.append(text(max(min(left, WIDTH - needed), MARGIN), top + 22, "start", words))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{escape(label)}" '
        f'width="{WIDTH}" viewBox="0 0 {WIDTH} {total}" font-family="sans-serif" font-size="12">'
        f"{''.join(marks)}</svg>"
    )
