"""A trial's result in pictures. Dagster and the report both show them.

Drawn by hand, as the other pictures for Dagster are, so that a trial needs no plotting library.
"""

import math
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from corpus_assets.trials.verdicts import Proposal, Verdict
from corpus_assets.wording import compact

WIDTH, LEFT, RIGHT, PLOT, ROW = 330, 46, 318, 170, 38  # in pixels
COLORS = ("#2f6fb3", "#e59a2f", "#3a9d82", "#9467bd", "#56b4e9", "#c76b98", "#8c6d4f", "#7f9c3a")
FAINT = "#8a93a3"
LONGEST_NAME = 34

Scale = Callable[[float], float]


class Picture(NamedTuple):
    caption: str
    svg: str


def pictures(verdict: Verdict, ink: str = "#1c2430", paper: str = "white") -> list[Picture]:
    drawn = [(f"Held-out {verdict.unit}: each seed, and the standard error", _losses(verdict))]
    if all(len(arm.curve) > 1 for arm in verdict.arms.values()):
        drawn.append(("During training, on a sample of the held-out text", _curves(verdict)))
    if isinstance(verdict, Proposal):
        drawn.append(
            ("Predicted against measured, on runs that the fit did not see", _fit(verdict))
        )
    return [
        Picture(
            caption,
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label="{caption}" '
            f'width="{WIDTH}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" '
            f'font-size="12" style="fill: {ink}; background: {paper}">{"".join(marks)}</svg>',
        )
        for caption, (marks, height) in drawn
    ]


def as_markdown(verdict: Verdict, drawn: Sequence[Picture]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>~|!#&]", r"\\\g<0>", " ".join(text.split()))

    blocks = [f"**{plain(verdict.conclusion())}**"]
    blocks += [f"```yaml\n{verdict.paste}\n```"] * bool(verdict.paste)
    for caption, svg in drawn:
        address = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
        blocks += [f"{caption}:", f"![{caption}]({address})"]
    for header, rows in verdict.tables():
        lines = [map(plain, header), ["---"] * len(header), *(map(plain, row) for row in rows)]
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join([*blocks, *map(plain, verdict.notes())])


def _losses(verdict: Verdict) -> tuple[list[str], int]:
    base, marks = ROW * len(verdict.arms) + 4, []
    x, ticks = _scale([loss for arm in verdict.arms.values() for loss in arm.losses], 20, RIGHT - 8)
    for number, (name, arm) in enumerate(verdict.arms.items()):
        y, total, color = ROW * number + 28, arm.total, COLORS[number % len(COLORS)]
        low, high = x(total.loss - total.error), x(total.loss + total.error)
        marks.append(_text(4, y - 12, "start", f"{_short(name)}: {total.loss:.4f}"))
        marks += [_dot(x(loss), y, FAINT, 2) for loss in arm.losses]
        marks.append(_line(f"M{low} {y - 5}v10m0 -5H{high}m0 -5v10", color, 2))
        marks.append(_dot(x(total.loss), y, color, 4))
    return [*marks, *_x_axis(x, ticks, base, "{:g}".format)], base + 22


def _curves(verdict: Verdict) -> tuple[list[str], int]:
    curves = {name: arm.curve for name, arm in verdict.arms.items()}
    x, across = _scale([0, verdict.tokens], LEFT, RIGHT - 8)
    y, up = _scale([loss for curve in curves.values() for _, loss in curve], PLOT, 10)
    marks = [*_x_axis(x, across, PLOT, compact), *_y_axis(y, up)]
    marks.append(_text(RIGHT, PLOT + 32, "end", "tokens"))
    for number, (name, curve) in enumerate(curves.items()):
        color, key = COLORS[number % len(COLORS)], PLOT + 46 + 16 * number
        marks.append(_line("M" + "L".join(f"{x(at)} {y(loss)}" for at, loss in curve), color, 2))
        marks += [_dot(LEFT, key - 4, color, 4), _text(LEFT + 10, key, "start", _short(name))]
    return marks, PLOT + 38 + 16 * len(curves)


def _fit(verdict: Proposal) -> tuple[list[str], int]:
    fitted = verdict.fitted
    own = {n: (arm.total.loss, fitted[n]["predicted"]) for n, arm in verdict.arms.items()}
    measured = [*fitted["measured"], *(loss for loss, _ in own.values())]
    low, high = min(measured), max(measured)

    def shown(predicted: float) -> float:
        """A wild prediction stands at the edge."""
        return float(min(max(predicted, 2 * low - high), 2 * high - low))

    both = [*measured, *map(shown, [*fitted["unseen"], *(each for _, each in own.values())])]
    (x, across), (y, up) = _scale(both, LEFT, RIGHT - 8), _scale(both, PLOT, 10)
    marks = [*_x_axis(x, across, PLOT, "{:g}".format), *_y_axis(y, up)]
    marks.append(_line(f"M{x(min(both))} {y(min(both))}L{x(max(both))} {y(max(both))}", FAINT, 1))
    marks += [_text(RIGHT, PLOT + 32, "end", "measured"), _text(LEFT + 6, 16, "start", "predicted")]
    for loss, predicted in zip(fitted["measured"], fitted["unseen"], strict=True):
        marks.append(_dot(x(loss), y(shown(predicted)), FAINT, 2.5))
    for number, (name, (loss, predicted)) in enumerate(own.items()):
        color, key = COLORS[number], LEFT + 84 * number
        marks += [_dot(x(loss), y(shown(predicted)), color, 4), _dot(key, PLOT + 28, color, 4)]
        marks.append(_text(key + 10, PLOT + 32, "start", name))
    return marks, PLOT + 40


def _scale(values: Sequence[float], start: float, stop: float) -> tuple[Scale, list[float]]:
    """Return what places a value between two pixels, and some round values to mark."""
    low, high = min(values), max(values)
    margin = max((high - low) * 0.06, abs(high) * 1e-4, 1e-9)
    low, high = low - margin, high + margin
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(n * power for n in (1, 2, 5, 10) if n * power * 5 >= high - low)
    ticks = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return lambda value: round(start + (stop - start) * (value - low) / (high - low), 1), ticks


def _x_axis(x: Scale, ticks: list[float], y: int, spell: Callable[[float], str]) -> Iterator[str]:
    yield _line(f"M{LEFT if y == PLOT else 4} {y}H{RIGHT}", FAINT, 1)
    for tick in ticks:
        yield _line(f"M{x(tick)} {y}v4", FAINT, 1) + _text(x(tick), y + 16, "middle", spell(tick))


def _y_axis(y: Scale, ticks: list[float]) -> Iterator[str]:
    yield _line(f"M{LEFT} 4V{PLOT}", FAINT, 1)
    for tick in ticks:
        yield _line(f"M{LEFT} {y(tick)}h-4", FAINT, 1)
        yield _text(LEFT - 6, y(tick) + 4, "end", f"{tick:g}")


def _short(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"…{name[1 - LONGEST_NAME :]}"


def _text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def _dot(x: float, y: float, color: str, radius: float) -> str:
    return f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{color}"/>'


def _line(path: str, color: str, width: int) -> str:
    return f'<path d="{path}" fill="none" stroke="{color}" stroke-width="{width}"/>'
