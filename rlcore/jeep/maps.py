"""The surface that the two-dimensional jeep must cover: points (x, y), with the base at (0, 0) and y upwards."""

from collections.abc import Sequence
from typing import NamedTuple

Point = tuple[int, int]
BASE = (0, 0)
MOST_POINTS = 100
LEGEND = "S is the base, . a point and # an obstacle"


class Surface(NamedTuple):
    rings: tuple[tuple[Point, ...], ...]  # the points that lie 0, 1, 2, ... moves from the base
    obstacles: tuple[Point, ...]

    @property
    def points(self) -> tuple[Point, ...]:
        return tuple(point for ring in self.rings for point in ring)


def around(point: Point) -> tuple[Point, ...]:
    x, y = point
    return (x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1)


def rectangle(width: int, height: int) -> list[str]:
    """With the base in its lower left corner, as in the paper."""
    return ["." * width] * (height - 1) + ["S" + "." * (width - 1)]


def read_map(typed: Sequence[str]) -> Surface:
    """From rows, the top one first. An entry may hold several lines; spaces and letter case do not count."""
    rows = [row for entry in typed for line in entry.splitlines() if (row := "".join(line.split()))]
    marks = {(row, column): mark for row, text in enumerate(rows, 1) for column, mark in enumerate(text, 1)}
    for (row, column), mark in marks.items():
        if mark not in "Ss.#":
            raise ValueError(f"map has {mark!r} in row {row}, column {column}; {LEGEND}")
    if len(bases := [place for place, mark in marks.items() if mark in "Ss"]) != 1:
        raise ValueError(f"map needs one base, but has {len(bases)}; {LEGEND}")
    # Padding would have to guess which side is meant, since spaces are dropped.
    for row, text in enumerate(rows, 1):
        if len(text) != len(rows[0]):
            raise ValueError(f"map has {len(rows[0])} marks in row 1 but {len(text)} in row {row}; fill gaps with #")
    ((base_row, base_column),) = bases
    places = {(column - base_column, base_row - row): (row, column) for row, column in marks}
    points = {point for point, place in places.items() if marks[place] != "#"}
    if not 2 <= len(points) <= MOST_POINTS:
        raise ValueError(f"the surface must have 2 to {MOST_POINTS} points, the base included, but has {len(points):,}")
    surface = Surface(_rings(points), tuple(point for point in places if point not in points))
    if cut_off := points - set(surface.points):
        row, column = min(places[point] for point in cut_off)
        raise ValueError(f"map has an unreachable point in row {row}, column {column}: obstacles cut it off")
    return surface


def _rings(points: set[Point]) -> tuple[tuple[Point, ...], ...]:
    rings, ring = [], {BASE}
    while ring:
        rings.append(tuple(sorted(ring)))
        points = points - ring
        ring = {neighbour for point in ring for neighbour in around(point)} & points
    return tuple(rings)
