"""Lets any chart draw on the user's axes, by standing in for the figure that it asks for."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from arcuate.results.style import FIGURE_MAKER

PICTURE_DPI = 300


class _Borrowing(Figure):
    """Hands out the user's axes as its panels. Panels beyond those, which charts hide, are its own."""

    def __init__(self, lent: Sequence[Axes], **settings: Any) -> None:
        super().__init__(**settings)
        self.lent, self.waiting = lent, list(lent)

    def add_subplot(self, *place: Any, **settings: Any) -> Any:
        return self.waiting.pop(0) if self.waiting else super().add_subplot(*place, **settings)

    def subplots(
        self,
        nrows: int = 1,
        ncols: int = 1,
        *,
        sharex: Any = False,
        sharey: Any = False,
        squeeze: bool = True,
        **_: Any,
    ) -> Any:
        panels = np.array([self.add_subplot() for _ in range(nrows * ncols)], object).reshape(nrows, ncols)
        for (row, column), axes in np.ndenumerate(panels):
            leaders = {
                True: panels[0, 0],
                "all": panels[0, 0],
                "row": panels[row, 0],
                "col": panels[0, column],
            }
            if sharex and not axes.get_shared_x_axes().get_siblings(axes)[1:] and axes is not leaders[sharex]:
                axes.sharex(leaders[sharex])
            if sharey and not axes.get_shared_y_axes().get_siblings(axes)[1:] and axes is not leaders[sharey]:
                axes.sharey(leaders[sharey])
        return panels.squeeze()[()] if squeeze else panels

    def legend(self, *entries: Any, **settings: Any) -> Any:
        placing = ("loc", "ncols", "bbox_to_anchor")
        kept = {name: value for name, value in settings.items() if name not in placing}
        return self.lent[0].legend(*entries, **{"fontsize": "small", "frameon": False} | kept)

    def colorbar(self, mappable: Any, *_: Any, **settings: Any) -> Any:
        settings["ax"] = list(self.lent)
        return self.lent[-1].figure.colorbar(mappable, **settings)

    def hand_over_labels(self) -> None:
        """What the whole figure says, such as that its data are simulated, goes onto the axes."""
        if title := self.get_suptitle():
            self.lent[0].set_title(f"{title}\n{self.lent[0].get_title()}".strip(), fontsize="medium")
        for axes in self.lent:
            axes.set(
                xlabel=axes.get_xlabel() or self.get_supxlabel(),
                ylabel=axes.get_ylabel() or self.get_supylabel(),
            )


def count_panels(figure: Figure) -> int:
    """Colour bars and twins are none. Nor is what another library placed by hand, as in a picture of a brain."""
    shown = [axes for axes in figure.axes if axes.get_visible() and axes.get_label() != "<colorbar>"]
    places = {axes.get_subplotspec() for axes in shown}
    return 0 if None in places else len(places)


def draw_on(lent: Sequence[Axes], draw: Callable[[], Figure]) -> None:
    """`lent` has axes for each of the chart's panels."""
    token = FIGURE_MAKER.set(partial(_Borrowing, lent))
    # Which of the user's axes are outer ones says nothing of the chart's panels.
    for axes in lent:
        vars(axes)["label_outer"] = lambda **_: None
    try:
        figure = draw()
    finally:
        FIGURE_MAKER.reset(token)
        for axes in lent:
            del vars(axes)["label_outer"]
    assert isinstance(figure, _Borrowing), "Charts must come from new_figure."
    figure.hand_over_labels()


def show_as_picture(figure: Figure, axes: Axes) -> None:
    figure.set_dpi(PICTURE_DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    axes.imshow(np.array(canvas.buffer_rgba()))
    axes.set_axis_off()
