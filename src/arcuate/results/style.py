"""The look that all figures share."""

import io
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from arcuate.results.page import Chart
from arcuate.results.phrases import plain_name

# Okabe and Ito's palette, then seven of Paul Tol's: both are made for colour-blind readers. Black marks a ceiling.
PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#664411"),
    *("#882255", "#999933", "#332288", "#44AA99", "#AA4499", "#117733", "#CC6677"),
)
# A journal's column, and its two columns together, in inches.
COLUMN, FULL_WIDTH = 3.5, 7.2
# More intervals than this in one panel would hide the lines.
MOST_BANDS = 2
CONTROL_GREY = "#777777"
CHANCE_LINE: dict[str, Any] = {"color": "#555555", "linestyle": ":", "linewidth": 1.1, "zorder": 1}

UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 9,
    "figure.labelsize": 8,
    # Text stays text, which a journal can check and an author can edit.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "svg.hashsalt": "arcuate",
    # Keeps "$5 and $6" as typed. Logarithmic axes then need a plain tick formatter.
    "text.parse_math": False,
}

#: What stands in for a new figure while `Result.plot` draws; and all the models, of which a figure may show some.
FIGURE_MAKER: ContextVar[Callable[..., Figure]] = ContextVar("figure_maker", default=Figure)
ALL_MODELS: ContextVar[Sequence[object]] = ContextVar("all_models", default=())


def styled(only: Iterable[str] = _STYLE) -> AbstractContextManager[None]:
    return matplotlib.rc_context({name: _STYLE[name] for name in only})  # type: ignore[misc]


def colours(names: Iterable[object]) -> dict[object, str]:
    """A colour for each distinct name, in order of appearance: pass all of a result's models every time."""
    distinct, models = dict.fromkeys(names), ALL_MODELS.get()
    return dict(zip(models if distinct.keys() <= set(models) else distinct, cycle(PALETTE)))


@contextmanager
def among(models: Sequence[object]) -> Iterator[None]:
    """Colour the models of any figure by their places in this list."""
    token = ALL_MODELS.set(models)
    try:
        yield
    finally:
        ALL_MODELS.reset(token)


def new_figure(width: float, height: float) -> Figure:
    """An empty figure, in inches, that pyplot knows nothing about."""
    return FIGURE_MAKER.get()(figsize=(min(width, FULL_WIDTH), height), layout="constrained")


def step_axis(axes: Axes, steps: Iterable[Any]) -> None:
    """Label the steps of training, on a logarithmic axis if they are spaced so, as Pythia's are."""
    later = sorted({step for step in steps if step > 0})
    if len(later) < 3 or later[-1] < 4 * later[(len(later) - 1) // 2]:
        axes.set_xlabel("Training step")
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        return
    axes.set_xscale("symlog", linthresh=10 ** math.floor(math.log10(later[0])), linscale=0.5)
    axes.set_xlabel("Training step (logarithmic)")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def add_legend(figure: Figure, lines: dict[str, Line2D]) -> None:
    columns = max(1, min(len(lines), int(figure.get_figwidth() / (0.55 + 0.06 * max(map(len, lines))))))
    figure.set_figheight(figure.get_figheight() + 0.2 * ((len(lines) - 1) // columns))
    figure.legend(lines.values(), map(plain_name, lines), loc="outside lower center", ncols=columns)


def render(chart: Chart, formats: Sequence[str] = ("svg", "pdf", "png")) -> dict[str, bytes]:
    """Draw a chart once and encode it in each format."""
    images = {}
    with styled(), among(chart.models), warnings.catch_warnings():
        # One warning per character of a script that the font lacks would bury the results.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = chart.draw()
        for image_format in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=image_format, dpi=200, metadata=UNDATED.get(image_format))
            figure.set_layout_engine("none")  # laid out by the first save
            images[image_format] = buffer.getvalue()
    return images
