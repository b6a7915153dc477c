"""What the drawings of single runs share: the style, a column of panels, and saving."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from analysis.text import PALETTE

DPI = 150
_STYLE = {
    "text.parse_math": False,  # a name such as $x_1$ stays text
    "axes.prop_cycle": cycler(color=PALETTE),
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


def rendered(figure: Figure) -> dict[str, bytes]:
    """Returns the figure's bytes by file extension."""
    png, pdf = BytesIO(), BytesIO()
    figure.savefig(png, format="png", dpi=DPI)
    figure.set_layout_engine("none")  # laying it out again would take as long as drawing it
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]):
        yield


def panels(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width + 0.8, count * height + 0.6), layout="constrained")
    return figure, [figure.add_subplot(count, 1, place + 1) for place in range(count)]
