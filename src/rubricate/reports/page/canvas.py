"""The few SVG marks that the charts need. A plotting library takes longer to import than this."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from math import ceil, floor, log10

from rubricate.reports.page.blocks import printable, shortened

INK, GREY, RULE = "#1f2733", "#66707e", "#dfe3e8"
BLUE, ORANGE, PALE = "#1f5f9e", "#c8691c", "#9aa5b3"
FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
WIDTH, LONGEST_LABEL = 720, 44


def fitted(label: str) -> str:
    return shortened(" ".join(label.split()), LONGEST_LABEL)


def width_of(labels: Iterable[str]) -> float:
    """A generous guess, since the font is the reader's."""
    widths = (
        sum(12 if c > "\u2e80" else 8.8 if c.isupper() or c in "mw" else 6.5 for c in fitted(label))
        for label in labels
    )
    return max(widths, default=0)


@dataclass
class Scale:
    ticks: list[float]
    start: float
    end: float

    @classmethod
    def around(cls, values: Iterable[float | None], start: float, end: float) -> "Scale":
        known = [value for value in values if value is not None] or [0]
        lo, hi = min(known), max(known)
        if hi - lo <= 1e-9 * abs(hi):
            hi = lo + (abs(lo) or 1)
        rough = (hi - lo) / 6
        power = 10.0 ** floor(log10(rough))
        step = next(power * m for m in (1, 2, 5, 10) if power * m >= rough * 0.999)
        steps = range(floor(lo / step + 1e-6), ceil(hi / step - 1e-6) + 1)
        return cls([n * step for n in steps], start, end)

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return self.start + share * (self.end - self.start)


@dataclass
class Canvas:
    marks: list[str] = field(default_factory=list)

    def add(self, tag: str, content: str = "", /, **attributes: float | str) -> None:
        pairs = (
            f'{name.replace("_", "-")}="{value if isinstance(value, str) else round(value, 1)}"'
            for name, value in attributes.items()
        )
        self.marks.append(f"<{tag} {' '.join(pairs)}>{escape(printable(content))}</{tag}>")

    def text(
        self, x: float, y: float, text: str, anchor: str = "start", fill: str = INK, **more: str
    ) -> None:
        self.add("text", text, x=x, y=y + 4, text_anchor=anchor, fill=fill, **more)

    def slanted(self, x: float, y: float, text: str, degrees: int, anchor: str = "start") -> None:
        self.text(x, y, text, anchor, transform=f"rotate({degrees} {x:.1f} {y:.1f})")

    def line(self, x1: float, y1: float, x2: float, y2: float, stroke: str, **more: float) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **more)

    def dot(self, x: float, y: float, colour: str, hollow: bool = False, r: float = 3.8) -> None:
        fill = "#fff" if hollow else colour
        self.add("circle", cx=x, cy=y, r=r, fill=fill, stroke=colour, stroke_width=1.5)

    def x_axis(self, scale: Scale, top: float, bottom: float, title: str, form: str) -> None:
        for tick in scale.ticks:
            self.line(scale(tick), top, scale(tick), bottom, RULE)
            self.text(scale(tick), bottom + 11, _tick(tick, form), "middle", GREY)
        self.text((scale.start + scale.end) / 2, bottom + 30, title, "middle")

    def y_axis(self, scale: Scale, left: float, right: float, title: str, form: str) -> None:
        for tick in scale.ticks:
            self.line(left, scale(tick), right, scale(tick), RULE)
            self.text(left - 8, scale(tick), _tick(tick, form), "end", GREY)
        self.slanted(left - 58, (scale.start + scale.end) / 2, title, -90, "middle")

    def legend(self, x: float, entries: Iterable[tuple[str, str, bool]]) -> None:
        for name, colour, hollow in entries:
            self.dot(x + 5, 10, colour, hollow)
            self.text(x + 15, 10, name)
            x += width_of([name]) + 30

    def svg(self, height: float, width: float = WIDTH) -> str:
        size = f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="{FONT}" font-size="12">'
            f'<rect width="100%" height="100%" fill="#fff"/>{"".join(self.marks)}</svg>\n'
        )


def _tick(value: float, form: str) -> str:
    """`form` is `%`, `$` or nothing."""
    if form == "$" and abs(value - round(value, 2)) < 1e-12:
        return f"${value:,.2f}"
    return f"{100 * value:.6g}%" if form == "%" else f"{form}{value:,.7g}"
