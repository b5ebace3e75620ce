"""Draw what is kept against size: as text for a terminal, and as SVG."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import cycle, pairwise
from string import ascii_uppercase
from typing import Literal, NamedTuple

import numpy as np

Role = Literal["judge", "control", "baseline"]

TITLE = "How much of what the agent used next is still in view"
_X_TITLE = "tool traffic left after compaction"


class Curve(NamedTuple):
    name: str
    role: Role
    points: Sequence[tuple[float, float]]
    """Size and share kept, in percent, by rising size. All curves have the same sizes."""


def _scale(curves: Sequence[Curve]) -> tuple[list[float], int]:
    """The sizes, and the round percentage at which the upright axis starts."""
    lowest = min(kept for curve in curves for _, kept in curve.points)
    return [size for size, _ in curves[0].points], min(int(lowest // 20) * 20, 80)


def as_text(curves: Sequence[Curve], width: int) -> Iterator[str]:
    """ASCII, with a mark for each curve, so that it needs neither colour nor a font."""
    sizes, floor = _scale(curves)
    columns, step = max(width - 8, 20), 5 if floor < 60 else 2.5
    grid = [[" "] * columns for _ in range(round((100 - floor) / step) + 1)]
    judges, others = cycle(ascii_uppercase), cycle("+o.-")
    marks = [next(judges if curve.role == "judge" else others) for curve in curves]

    def column(size: float) -> int:
        return round((size - sizes[0]) / (sizes[-1] - sizes[0]) * (columns - 1))

    for curve, mark in reversed(list(zip(curves, marks, strict=True))):
        heights = np.interp(range(columns), list(map(column, sizes)), [y for _, y in curve.points])
        for at, kept in enumerate(heights):
            grid[round((100 - kept) / step)][at] = mark
    for at, row in enumerate(grid):
        label = f"{100 - at * step:.0f}%" if at % 4 == 0 else ""
        yield f"{label:>4} |{''.join(row)}".rstrip()
    ticks = set(map(column, sizes))
    yield "     +" + "".join("+" if at in ticks else "-" for at in range(columns))
    labels = ""
    for size in sizes:
        if len(labels) < (start := 5 + column(size)):
            labels = f"{labels:{start}}{size:g}%"
    yield labels
    yield " " * 6 + _X_TITLE.center(columns).rstrip()
    legend = " " * 4
    for curve, mark in zip(curves, marks, strict=True):
        if len(legend) + len(entry := f"  {mark} {curve.name}") > width:
            yield legend
            legend = " " * 4
        legend += entry
    yield legend


# An image cannot know the theme of the page that shows it. So there is no background, and every
# colour is a middle tone with a contrast of about 4 to both white and near black.
_INK = "#737d89"
_JUDGE_COLOURS = ("#2b7de9", "#c96312", "#1f9150", "#b455c9", "#dd4a5c", "#128c9b")
_BASELINE_DASHES = ("7 4", "2 4", "10 4 2 4")
_TOP, _BOTTOM, _LEFT, _RIGHT, _HEIGHT = 72, 372, 52, 572, 428
_LABEL_HEIGHT, _CHARACTER_WIDTH = 17, 7.6


def as_svg(curves: Sequence[Curve], subtitle: str) -> str:
    sizes, floor = _scale(curves)

    def x(size: float) -> float:
        return round(_LEFT + size / sizes[-1] * (_RIGHT - _LEFT), 1)

    def y(kept: float) -> float:
        return round(_BOTTOM - (kept - floor) / (100 - floor) * (_BOTTOM - _TOP), 1)

    shapes = [_text(12, 24, TITLE, 'font-size="17" font-weight="600"'), _text(12, 45, subtitle)]
    for kept in range(floor, 101, 20 if floor < 40 else 10):
        opacity = 0.7 if kept == floor else 0.22
        shapes.append(
            f'<path d="M{_LEFT} {y(kept)}H{_RIGHT}" stroke="{_INK}" opacity="{opacity}"/>'
        )
        shapes.append(_text(_LEFT - 8, y(kept) + 4, f"{kept}%", 'text-anchor="end"'))
    free_from = 0.0
    for size in sizes:
        shapes.append(f'<path d="M{x(size)} {_BOTTOM}v5" stroke="{_INK}"/>')
        if x(size) >= free_from:
            shapes.append(_text(x(size), _BOTTOM + 20, f"{size:g}%", 'text-anchor="middle"'))
            free_from = x(size) + 36
    shapes.append(_text((_LEFT + _RIGHT) / 2, _BOTTOM + 43, _X_TITLE, 'text-anchor="middle"'))

    colours, dashes = cycle(_JUDGE_COLOURS), cycle(_BASELINE_DASHES)
    heights = _apart([y(curve.points[-1][1]) for curve in curves])
    drawn = []
    for curve, height in zip(curves, heights, strict=True):
        colour = next(colours) if curve.role == "judge" else _INK
        dash = next(dashes) if curve.role == "baseline" else "none"
        points = [(x(size), y(kept)) for size, kept in curve.points]
        drawn.append(_line(curve, points, height, colour, dash))
    width = round(_RIGHT + 56 + _CHARACTER_WIDTH * max(len(_label(curve)) for curve in curves))
    tall = round(max(_HEIGHT, max(heights) + _LABEL_HEIGHT))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {tall}" '
            f'width="{width}" height="{tall}" role="img" fill="{_INK}" font-size="13" '
            'font-family="system-ui, Segoe UI, Helvetica, Arial, sans-serif">',
            f"<title>{TITLE}</title>",
            f"<desc>{escape('. '.join(map(_in_words, curves)))}</desc>",
            *shapes,
            *reversed(drawn),
            "</svg>\n",
        ]
    )


def _line(
    curve: Curve, points: list[tuple[float, float]], label_height: float, colour: str, dash: str
) -> str:
    is_judge = curve.role == "judge"
    stroke = (
        f'fill="none" stroke="{colour}" stroke-width="{2.8 if is_judge else 1.5}" '
        f'stroke-dasharray="{dash}" stroke-linejoin="round"'
    )
    shapes = [
        f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}" {stroke}/>',
        *(f'<circle cx="{x}" cy="{y}" r="{3.8 if is_judge else 2}"/>' for x, y in points),
        f'<path d="M{_RIGHT + 14} {label_height}h24" {stroke}/>',
        _text(_RIGHT + 44, label_height + 4, _label(curve), 'font-weight="600"' * is_judge),
    ]
    return f'<g fill="{colour}">{"".join(shapes)}</g>'


def _label(curve: Curve) -> str:
    labels = {"judge": f"jevfold {curve.name}", "control": f"{curve.name} (control)"}
    return labels.get(curve.role, curve.name)


def _in_words(curve: Curve) -> str:
    return f"{_label(curve)}: " + ", ".join(f"{y:.1f}% at {x:g}%" for x, y in curve.points)


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{escape(text)}</text>'


def _apart(heights: list[float]) -> list[float]:
    """Push labels down until none overlap, in their order."""
    placed = heights[:]
    for upper, lower in pairwise(sorted(range(len(heights)), key=heights.__getitem__)):
        placed[lower] = round(max(placed[lower], placed[upper] + _LABEL_HEIGHT), 1)
    return placed
