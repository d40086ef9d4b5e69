"""The report's charts, each as the SVG that both the page and the paper use."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rubricate.reports.page.blocks import real
from rubricate.reports.page.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    RULE,
    WIDTH,
    Canvas,
    Scale,
    fitted,
    width_of,
)

ROW = 22


class Point(NamedTuple):
    value: float | None
    lo: float | None
    hi: float | None


def point(row: dict[str, Any], key: str, stem: str = "") -> Point:
    return Point(*(real(row.get(k)) for k in (key, f"{stem or key}_lo", f"{stem or key}_hi")))


def bars(counts: Sequence[tuple[str, int]], total: int, colour: str = BLUE) -> str:
    canvas, left = Canvas(), width_of(label for label, _ in counts) + 14
    unit = (WIDTH - left - 130) / max([1, *(n for _, n in counts)])
    for at, (label, n) in enumerate(counts):
        y = ROW * at + 13
        canvas.text(left - 10, y, fitted(label), "end")
        canvas.add("rect", x=left, y=y - 8, width=n * unit, height=16, rx=2, fill=colour)
        canvas.text(left + n * unit + 7, y, f"{n:,}  ({n / max(total, 1):.1%})", fill=GREY)
    return canvas.svg(ROW * len(counts) + 4)


def intervals(
    labels: Sequence[str],
    series: dict[str, Sequence[Point]],
    title: str,
    form: str = "",
    reference: tuple[float, str] | None = None,
) -> str:
    """A row for each label. Of two series, the first is drawn hollow, which survives printing."""
    canvas, left = Canvas(), width_of(labels) + 26
    values = [value for points in series.values() for one in points for value in one]
    scale = Scale.around([*values, reference and reference[0]], left, WIDTH - 26)
    styles = [(ORANGE, True), (BLUE, False)][-len(series) :]
    row, top = ROW + 6 * len(series) - 2, 26
    bottom = top + row * len(labels)
    canvas.x_axis(scale, top, bottom, title, form)
    if len(series) > 1:
        canvas.legend(left, ((name, *style) for name, style in zip(series, styles, strict=True)))
    if reference:
        x = scale(reference[0])
        canvas.line(x, top - 4, x, bottom, GREY, stroke_dasharray=3)
        canvas.text(x, 12, reference[1], "start" if x < WIDTH / 2 else "end", GREY)
    for at, label in enumerate(labels):
        middle = top + row * (at + 0.5)
        canvas.text(left - 18, middle, fitted(label), "end")
        for turn, (points, (colour, hollow)) in enumerate(
            zip(series.values(), styles, strict=True)
        ):
            y, (value, lo, hi) = middle + 10 * turn - 5 * (len(series) - 1), points[at]
            if lo is not None and hi is not None:
                canvas.line(scale(lo), y, scale(hi), y, colour, stroke_width=2)
            if value is not None:
                canvas.dot(scale(value), y, colour, hollow)
    return canvas.svg(bottom + 42)


def against_cost(entries: Sequence[tuple[str, float, Point, bool]], title: str, form: str) -> str:
    """Each entry is a label, its cost, its accuracy, and whether it is the recommended one."""
    canvas, height = Canvas(), max(260, 15 * len(entries))
    right = WIDTH - width_of(entry[0] for entry in entries) - 44
    xs = Scale.around([0, *(entry[1] for entry in entries)], 76, right)
    ys = Scale.around([value for entry in entries for value in entry[2]], height + 12, 12)
    canvas.x_axis(xs, 12, height + 12, title, form)
    canvas.y_axis(ys, 76, right, "Accuracy", "%")
    ranked, label_y = sorted(entries, key=lambda entry: -(entry[2].value or 0)), -15.0
    for at, (label, cost, (value, lo, hi), chosen) in enumerate(ranked):
        x, y, colour = xs(cost), ys(value or 0), BLUE if chosen else GREY
        # The labels stand in the margin, each below the last, with room left for those to come.
        label_y = min(max(y, label_y + 15), height + 12 - 15 * (len(ranked) - 1 - at))
        path = f"M{x:.1f} {y:.1f}H{right + 8:.1f}L{right + 26:.1f} {label_y:.1f}"
        canvas.add("path", d=path, fill="none", stroke=PALE, stroke_dasharray="1 3")
        if lo is not None and hi is not None:
            canvas.line(x, ys(lo), x, ys(hi), colour, stroke_width=2)
        canvas.dot(x, y, colour, hollow=not chosen)
        canvas.text(right + 30, label_y, fitted(label), fill=BLUE if chosen else INK)
    return canvas.svg(height + 56)


def confusion(golds: Sequence[str], answers: Sequence[str], n: dict[tuple[str, str], int]) -> str:
    """A cell is shaded by its share of its row."""
    canvas, left, top = Canvas(), width_of(golds) + 40, width_of(answers) * 0.71 + 42
    wide, tall = max(28, min(56, 500 // len(answers))), 28
    canvas.text(left + wide * len(answers) / 2, 8, "Model's label", "middle", GREY)
    canvas.text(left - 10, top - 12, "Gold label", "end", GREY)
    for at, answer in enumerate(answers):
        canvas.slanted(left + wide * (at + 0.5), top - 9, fitted(answer), -45)
    for row, gold in enumerate(golds):
        y, total = top + tall * row, sum(n.get((gold, answer), 0) for answer in answers)
        canvas.text(left - 10, y + tall / 2, fitted(gold), "end")
        for at, answer in enumerate(answers):
            x, cell = left + wide * at, n.get((gold, answer), 0)
            depth = 0.1 + 0.9 * cell / total if cell else 0
            fill = _tint(BLUE if gold == answer else ORANGE, depth) if cell else "#f5f6f8"
            canvas.add("rect", x=x + 1, y=y + 1, width=wide - 2, height=tall - 2, rx=2, fill=fill)
            if cell:
                ink = "#fff" if depth > 0.62 else INK
                canvas.text(x + wide / 2, y + tall / 2, f"{cell:,}", "middle", ink)
    width = left + wide * len(answers) + width_of(answers) * 0.71
    return canvas.svg(top + tall * len(golds) + 4, max(width, WIDTH))


def _tint(colour: str, depth: float) -> str:
    return "#" + "".join(f"{round(255 - (255 - c) * depth):02x}" for c in bytes.fromhex(colour[1:]))


def curve(
    cells: Sequence[tuple[Point, Point, Sequence[str], bool]], title: str, threshold: float
) -> str:
    """Each cell is its naive and corrected estimate, its settings, and whether it is the reference.

    The marks below the curve show each cell's settings.
    """
    by_dimension = zip(*(cell[2] for cell in cells), strict=True)
    levels = [level for own in by_dimension for level in sorted(set(own))]
    canvas, left = Canvas(), max(width_of(levels) + 14, 76)
    values = [value for naive, corrected, *_ in cells for value in (naive.value, *corrected)]
    ys, step = Scale.around([*values, threshold], 250, 30), (WIDTH - 10 - left) / len(cells)
    r, bottom = min(3.8, max(step / 3, 0.8)), 270 + 18 * len(levels)
    for at in (at for at, cell in enumerate(cells) if cell[3]):
        canvas.add("rect", x=left + step * at, y=24, width=step, height=bottom - 28, fill="#eef3f9")
    canvas.y_axis(ys, left, WIDTH - 10, fitted(title), "")
    canvas.legend(left, [("Naive", ORANGE, True), ("Corrected", BLUE, False)])
    canvas.line(left, ys(threshold), WIDTH - 10, ys(threshold), GREY, stroke_dasharray=3)
    heights = {level: 274 + 18 * at for at, level in enumerate(levels)}
    for level, y in heights.items():
        canvas.text(left - 8, y, fitted(level), "end")
        canvas.line(left, y, WIDTH - 10, y, RULE)
    for at, (naive, (value, lo, hi), settings, _) in enumerate(cells):
        x = left + step * (at + 0.5)
        if lo is not None and hi is not None:
            canvas.line(x + r, ys(lo), x + r, ys(hi), BLUE, stroke_width=r / 2)
        if value is not None:
            canvas.dot(x + r, ys(value), BLUE, r=r)
        if naive.value is not None:
            canvas.dot(x - r * 1.5, ys(naive.value), ORANGE, True, r)
        for level in settings:
            canvas.dot(x, heights[level], INK, r=r * 0.7)
    return canvas.svg(bottom)
