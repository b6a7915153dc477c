"""Gives discrete states the numbers 0, 1, 2, ... as they are met. Its hash table stores whole states, so that two
are never confused, and grows inside buffers which its caller owns."""

from typing import NamedTuple

from rlcore.contracts import Ints, StateT, buffer
from rlcore.primitives import flattened, shaped_like
from rlcore.randomness import split

ABSENT = -1
FIRST_SLOTS = 64


class Numbering(NamedTuple):
    states: Ints  # by number, flattened
    slots: Ints  # open addressing: a state's number + 1, or 0 if free
    size: Ints  # states held; slots in use


def bytes_per_state(state: object) -> int:
    return 8 * len(flattened(state)) + 16


def numbering(state: object, capacity: int) -> Numbering:
    """Returns buffers for up to `capacity` states like this one."""
    capacity = min(capacity, 2**29)
    return Numbering(
        buffer((capacity, len(flattened(state))), "int64", zeroed=False),
        buffer((4 * capacity + FIRST_SLOTS,), "int32", zeroed=False),
        buffer((2,), "int64"),
    )


def count(table: Numbering) -> int:
    return int(table.size[0])


def trimmed(table: Numbering) -> Numbering:
    return table._replace(states=table.states[: count(table)], slots=table.slots[: table.size[1]])


def _slot(table: Numbering, words: tuple[int, ...] | Ints) -> int:
    """Returns the slot that holds this state, or else the free one where it belongs."""
    mixed = 0
    for index in range(len(words)):
        mixed = split(mixed, words[index])
    mask = table.size[1] - 1
    slot = mixed & mask
    while table.slots[slot]:
        same = True
        for index in range(len(words)):
            same &= table.states[table.slots[slot] - 1, index] == words[index]
        if same:
            break
        slot = (slot + 1) & mask
    return int(slot)


def _grow(table: Numbering) -> None:
    table.size[1] = max(FIRST_SLOTS, 2 * table.size[1])
    for slot in range(table.size[1]):
        table.slots[slot] = 0
    for number in range(count(table)):
        table.slots[_slot(table, table.states[number])] = number + 1


def find(table: Numbering, state: object) -> int:
    """Returns the state's number, or ABSENT."""
    return int(table.slots[_slot(table, flattened(state))] - 1) if count(table) else ABSENT


def enter(table: Numbering, state: object) -> int:
    """Returns the state's number, which is the next one if it is new, or ABSENT if there is no room for it."""
    if 2 * count(table) >= table.size[1]:
        _grow(table)
    words = flattened(state)
    slot = _slot(table, words)
    if not table.slots[slot] and count(table) < len(table.states):
        for index in range(len(words)):
            table.states[count(table), index] = words[index]
        table.size[0] += 1
        table.slots[slot] = count(table)
    return int(table.slots[slot] - 1)


def recall(table: Numbering, number: int, like: StateT) -> StateT:
    """Returns the state with this number, given any state of its kind."""
    return shaped_like(like, table.states[number])
