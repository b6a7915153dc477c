"""One of our environments, as a Gymnasium environment. It runs as plain Python."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlcore.catalogue import built_in
from rlcore.contracts import RUNNING, Environment
from rlcore.primitives import flattened
from rlcore.tasks import make_task

LARGEST = float(np.finfo(np.float32).max)


class GymnasiumEnv(gymnasium.Env[Any, int]):
    """`env` is an Environment or a built-in's name. Where it has no `observe`, the observation is the state."""

    def __init__(self, env: Environment | str, **params: Any) -> None:
        chosen: Environment = built_in("env", env) if isinstance(env, str) else env
        self.task = make_task(chosen, chosen.params(**params))
        self.world, self.state, self.steps = self.task.world, self.task.state, 0
        self.action_space = spaces.Discrete(self.world.actions)  # type: ignore[assignment]
        self.observation_space = spaces.Box(-LARGEST, LARGEST, self._observation().shape)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state, self.steps = self.world.reset(self.world.params, self._key()), 0
        return self._observation(), {"action_mask": self._mask()}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """An action that is not open in this state stands for one that is: it is taken modulo their number."""
        if not self.action_space.contains(action):
            raise ValueError(f"{action!r} is not in {self.action_space}")
        world = self.world
        action = int(action) % world.available(world.params, self.state)
        self.state, reward, outcome = world.step(world.params, self.state, action, self._key())
        self.steps += 1
        terminated, truncated = bool(outcome != RUNNING), bool(outcome == RUNNING and self.steps >= world.max_steps)
        info: dict[str, Any] = {"action_mask": self._mask()}
        if terminated or truncated:
            info |= {"ending": self.task.env.endings[outcome], "is_success": bool(outcome == world.success)}
        return self._observation(), float(reward), terminated, truncated, info

    def _key(self) -> int:
        return int(self.np_random.integers(2**63))

    def _mask(self) -> Any:
        return (np.arange(self.world.actions) < self.world.available(self.world.params, self.state)).astype(np.int8)

    def _observation(self) -> Any:
        return np.array(self.world.observe(self.world.params, self.state) or flattened(self.state), np.float32)
