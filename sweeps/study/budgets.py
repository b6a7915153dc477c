"""How long a whole run is: a count of episodes or of steps."""

from collections.abc import Mapping
from typing import Annotated, Literal

from annotated_types import Interval

from rlcore.contracts import Count
from sweeps.study.fields import Field

Clock = Literal["episodes", "steps"]
AMOUNTS: dict[Clock, Field] = {"episodes": Field(Count), "steps": Field(Annotated[int, Interval(ge=1, le=10**15)])}


def clocks_in(table: Mapping[str, object]) -> list[Clock]:
    return [clock for clock in AMOUNTS if clock in table]
