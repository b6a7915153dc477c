"""What all charts share: their style, their data, their rulers and their marks.

A user's text only ever goes into data, titles or JSON literals, and never names a field.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analysis.arrays import Floats
from analysis.text import PALETTE, brief, number

Spec = dict[str, Any]

BLUE, VERMILION = PALETTE[:2]
GREY, INK = "#8a9199", "currentColor"  # both read on a light page and on a dark one
COLOURS = (*PALETTE[:-1], GREY)  # since yellow lines are hard to see
STAR = {
    "type": "point",
    "shape": "M0,-1L.29,-.4L.95,-.31L.48,.15L.59,.81L0,.5L-.59,.81L-.48,.15L-.95,-.31L-.29,-.4Z",
    "size": 260,
    "fill": "white",
    "stroke": "black",
    "strokeWidth": 1,
    "opacity": 1,
}
_INKED = {"labelColor": INK, "titleColor": INK, "labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal"}
CONFIG = {
    "font": "Liberation Sans, Arial, sans-serif",
    "aria": False,  # a label for each of thousands of marks would drown a screen reader; the tables serve it
    "view": {"stroke": None},
    "axis": {**_INKED, "domainColor": GREY, "tickColor": GREY, "grid": False, "labelSeparation": 4},
    "legend": {**_INKED, "orient": "bottom", "labelLimit": 280, "titleLimit": 320, "symbolOpacity": 1},
    "title": {"color": INK, "fontSize": 12, "fontWeight": "normal"},
}
SMALL, LARGE = (230, 180), (520, 300)  # a panel's width and height


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    panels: list[Spec]
    columns: int = 3
    shared: Spec = field(default_factory=dict)  # further keys of the whole spec

    @property
    def spec(self) -> Spec:
        return {"config": CONFIG, "columns": self.columns, "concat": self.panels, **self.shared}


def panel(layers: Sequence[Spec], x: Spec, y: Spec, size: tuple[float, float], title: str = "") -> Spec:
    """The layers' fields are `x` and `y` unless they say otherwise."""
    own = {"title": title} if title else {}
    return {"width": size[0], "height": size[1], "encoding": {"x": x, "y": y}, "layer": list(layers), **own}


def layer(mark: str | Spec, columns: Mapping[Any, Any], **encoding: Any) -> Spec:
    """An encoding that is a string is the name of a column."""
    channels = {key: {"field": each} if isinstance(each, str) else each for key, each in encoding.items()}
    return {"mark": mark, "data": {"values": records(columns)}, "encoding": channels}


def records(columns: Mapping[str, ArrayLike]) -> list[dict[str, Any]]:
    """Columns of one value are repeated."""
    lists = [plain(each) for each in np.broadcast_arrays(*map(np.atleast_1d, columns.values()))]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def plain(values: Any, digits: int = 6) -> Any:
    """Returns lists that JSON can hold, with None for what is not finite."""
    if (values := np.asarray(values)).dtype.kind != "f":
        return values.tolist()
    rounded = [float(f"{each:.{digits}g}") if math.isfinite(each) else None for each in values.ravel().tolist()]
    return np.array(rounded, dtype=object).reshape(values.shape).tolist()


def measured(name: str, title: str, domain: ArrayLike | None = None, shares: bool = False, log: bool = False) -> Spec:
    """Returns the channel of a quantity, with round numbers on its ruler."""
    scale: Spec = {"nice": False} | ({"type": "log"} if log else {"zero": False})
    axis: Spec = {"title": brief(title, 56), "tickCount": 5, "format": ".0%" if shares else ",.6~g"}
    if domain is not None:
        scale["domain"] = low, high = plain(np.asarray(domain, dtype=float), 12)
        axis |= _labelled(ticks := round_numbers(low, high, log), list(map(number, ticks))) if log else {}
        axis["labelOverlap"] = "greedy"
    return {"field": name, "type": "quantitative", "scale": scale, "axis": axis}


def ruled(name: str, title: str, domain: ArrayLike, ticks: ArrayLike, labels: Sequence[str], room: int = 0) -> Spec:
    """Returns a channel with labels at given places. If they take more than `room` letters, they are slanted."""
    slant = {"labelAngle": -40} if room and sum(len(label) + 2 for label in labels) > room else {}
    axis = {"title": title, "labelOverlap": "greedy", "labelFlush": False, **_labelled(ticks, labels), **slant}
    scale = {"domain": plain(np.asarray(domain, dtype=float)), "zero": False, "nice": False}
    return {"field": name, "type": "quantitative", "scale": scale, "axis": axis}


def _labelled(ticks: ArrayLike, labels: Sequence[str]) -> Spec:
    places = plain(np.asarray(ticks, dtype=float))
    return {"values": places, "labelExpr": f"{json.dumps(list(labels))}[indexof({places}, datum.value)]"}


def round_numbers(low: float, high: float, log: bool) -> Floats:
    """Returns three to seven of them, from `low` to `high`."""
    if log and high > 10 * low:
        decades = 10.0 ** np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        ticks = np.outer(decades, (1,) if high > 300 * low else (1, 3) if high > 30 * low else (1, 2, 5)).ravel()
    else:
        unit = 10.0 ** math.floor(math.log10((high - low) / 3))
        step = next(unit * each for each in (1, 2, 5) if (high - low) / (unit * each) <= 7)
        ticks = np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step
    slack = 1e-9 * (low if log else high - low)
    ticks = ticks[(low - slack <= ticks) & (ticks <= high * (1 + 1e-9) + slack)]
    return np.asarray(ticks[:: math.ceil(len(ticks) / 7)] + 0.0)


def coloured(labels: Sequence[str], colours: Sequence[str] = COLOURS, legend: bool = True) -> Spec:
    """Returns the channel that colours marks by their `group`, which is the place of its label."""
    scheme = {"range": colours[: len(labels)]} if len(labels) <= len(colours) else {"scheme": "turbo"}
    columns = max(1, 52 // (max(map(len, labels), default=0) + 4))
    key = {"title": None, "labelExpr": f"{json.dumps(list(labels))}[datum.value]", "columns": columns}
    scale = {"domain": list(range(len(labels))), **scheme}
    return {"field": "group", "type": "ordinal", "scale": scale, "legend": key if legend and any(labels) else None}


def shaded(title: str, low: float, high: float, more_is_better: bool, shares: bool) -> Spec:
    """Returns the channel that colours marks by their `value`, with the best the brightest."""
    scale = {"scheme": "viridis", "domain": [low, high], "reverse": not more_is_better, "clamp": True}
    legend = {"title": brief(title, 50), "format": ".0%" if shares else ",.6~g", "gradientLength": 220, "tickCount": 4}
    return {"field": "value", "type": "quantitative", "scale": scale, "legend": legend}


def padded(*values: ArrayLike, log: bool = False) -> Floats:
    """Returns a range that holds all the values, with a little room."""
    known = np.concatenate([np.ravel(each) for each in values]).astype(float)
    known = np.log(known[known > 0]) if log else known[np.isfinite(known)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    room = 0.05 * (high - low) or 0.1 * abs(low) or 1.0
    ends = np.array([low - room, high + room])
    return np.exp(ends) if log else ends
