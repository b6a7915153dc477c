"""What an agent has learned, as named arrays that NumPy saves and loads without pickle."""

from collections.abc import Callable, Iterator
from typing import Any

from numpy.typing import NDArray

from rlcore import numbering
from rlcore.agents import td_value
from rlcore.contracts import Buffer
from rlcore.training import Setup

Arrays = dict[str, NDArray[Any]]


def arrays(agent: str, setup: Setup, memory: Any) -> Arrays:
    return EXPORTS.get(agent, _buffers)(setup, memory)


def _network(setup: Setup, memory: Any) -> Arrays:
    """values = output_weights @ tanh(hidden_weights @ observation + hidden_bias) + output_bias"""
    net, hidden = memory.networks[0], setup.setting.agent.hidden
    inner, outer = (layer.swapaxes(1, 2).reshape(-1, layer.shape[1]) for layer in (net.inner, net.outer))  # by unit
    return {
        "hidden_weights": inner[:hidden, :-1],
        "hidden_bias": inner[:hidden, -1],
        "output_weights": outer[:hidden].T,
        "output_bias": outer[hidden],
    }


def _state_values(setup: Setup, memory: Any) -> Arrays:
    count = numbering.count(memory.states)
    return {"states": memory.states.states[:count], "values": memory.values[td_value.STATES :][:count]}


def _action_weights(setup: Setup, memory: Any) -> Arrays:
    count, actions = numbering.count(memory.features), setup.setting.world.actions
    return {
        "features": memory.features.states[:count],
        "weights": memory.weights[: count * actions].reshape(-1, actions),
    }


def _buffers(setup: Setup, memory: Any) -> Arrays:
    return dict(_named((), setup.request[0], memory))


def _named(path: tuple[str, ...], request: Any, memory: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    """Buffers that are not zeroed are left out: only the agent knows which part of them it has written."""
    if not isinstance(request, Buffer):
        for name, *parts in zip(getattr(request, "_fields", range(len(request))), request, memory, strict=True):
            yield from _named((*path, str(name)), *parts)
    elif request.zeroed:
        yield ".".join(path) or "memory", memory


EXPORTS: dict[str, Callable[[Setup, Any], Arrays]] = {
    "neural-td": _network,
    "td-value": _state_values,
    "sarsa": _action_weights,
    "q-learning": _action_weights,
}
