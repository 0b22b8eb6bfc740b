"""How every figure looks: a column wide, with 7 pt type, and legible in greyscale."""

import itertools
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import NDArray

from statevc_bench.results.layout import Output

COLUMN, FULL = 80 / 25.4, 170 / 25.4  # inches
POINTS = 7
LINE = 0.145  # inches, for a line of a legend
CHARACTERS = 16  # of that type, in an inch
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7F3C8D")
ANCHOR_COLOUR = "#666666"
MARKERS = "osD^vPX*<>"
LINES = ("-", "--", "-.", ":")
_STYLE: dict[Any, Any] = {
    "font.size": POINTS,
    "axes.labelsize": POINTS + 0.5,
    "axes.linewidth": 0.6,
    "axes.ymargin": 0.1,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "text.parse_math": False,  # a $ in a user's label is a $
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.h_pad": 0.03,
    "figure.constrained_layout.w_pad": 0.03,
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    """Whatever the user's own matplotlibrc says."""
    defaults: dict[Any, Any] = {
        k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"
    }
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(output: Output, height: float) -> Figure:
    """`height` is in inches, without the legend."""
    return Figure((FULL if output.width == "full" else COLUMN, height), layout="constrained")


def styles() -> Iterator[dict[str, Any]]:
    """Series differ in marker and line too, so that none relies on its colour."""
    for i in itertools.count():
        colour = COLOURS[i % len(COLOURS)]
        yield {
            "color": colour,
            "marker": MARKERS[i % len(MARKERS)],
            "linestyle": LINES[i % len(LINES)],
            "markerfacecolor": "white" if i // len(MARKERS) % 2 else colour,
        }


def anchor_styles() -> Iterator[dict[str, Any]]:
    for marker, line in itertools.cycle(zip("osD", (":", "--", "-."), strict=True)):
        yield {"color": ANCHOR_COLOUR, "marker": marker, "linestyle": line, "markerfacecolor": "w"}


def spans_widely(rates: NDArray[Any]) -> bool:
    """Whether error rates need a logarithmic axis."""
    return len(rates) > 0 and bool(0 < 5 * rates.min() < rates.max())


def tick_logarithmically(axis: Axis, multiples: Sequence[int]) -> None:
    """Plain numbers, at these multiples of each power of ten."""
    axis.set_major_locator(LogLocator(subs=multiples))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def typeset(text: str) -> str:
    return text.replace("K_max", "Kₘₐₓ")


def legend(figure: Figure, lines: Sequence[Any], title: str = "") -> None:
    """Below the plot, in as many columns as fit. The figure grows by its height."""
    unique: dict[str, Any] = {}
    for line in lines:
        unique.setdefault(line.get_label(), line)
    room, handle = int(figure.get_figwidth() * CHARACTERS), 7
    labels = [textwrap.fill(typeset(label), room - handle) for label in unique]
    columns = min(max(room // (max(map(len, labels)) + handle), 1), len(labels))
    height = math.ceil(sum(len(label.splitlines()) for label in labels) / columns)
    figure.set_figheight(figure.get_figheight() + LINE * (height + len(title.splitlines()) + 0.5))
    figure.legend(
        [*unique.values()],
        labels,
        title=title or None,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        columnspacing=1,
        handletextpad=0.5,
        handlelength=2.6,
        borderpad=0.4,
    )


def save(figure: Figure, path: Path, unreleased: bool) -> None:
    """Write `path` with the suffixes .png and .pdf."""
    if unreleased:
        figure.set_figheight(figure.get_figheight() + LINE)
        figure.suptitle(
            "The weights are not the released ones.", fontsize=POINTS, fontweight="bold"
        )
    figure.savefig(path.with_suffix(".png"), dpi=300)
    figure.set_layout_engine("none")  # it is laid out now
    figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})
