"""Environments, agents, convergence rules and the training loop, as plain functions that are compiled on demand."""

from rlcore.contracts import (
    DIVERGED,
    GOAL,
    OUT_OF_MEMORY,
    RUNNING,
    Agent,
    Buffer,
    Environment,
    Task,
    Transition,
    World,
)
from rlcore.randomness import choice, uniform

__all__ = [
    "DIVERGED",
    "GOAL",
    "OUT_OF_MEMORY",
    "RUNNING",
    "Agent",
    "Buffer",
    "Environment",
    "Task",
    "Transition",
    "World",
    "choice",
    "uniform",
]
