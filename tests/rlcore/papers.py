"""Both papers in plain float64 Python, sharing no code with rlcore."""

import math

import numpy as np


def truck_step(state, action, failure_reward=-0.1):
    x, y, trailer, cab = state
    u, v, trailer_length, cab_length = action - 1, 3, 14, 6
    a = v * math.cos(u)
    b = a * math.cos(cab)
    x, y, trailer, cab = (
        x - b * math.cos(trailer),
        y - b * math.sin(trailer),
        trailer - math.asin(a * math.sin(cab) / trailer_length),
        cab + math.asin(v * math.sin(u) / (cab_length + trailer_length)),
    )
    nose = complex(x, y) + trailer_length * np.exp(1j * trailer) + cab_length * np.exp(1j * (trailer + cab))
    endings = {
        "goal": math.hypot(x, y) <= 3 and abs(trailer) <= 0.1,
        "jack_knife": abs(cab) > math.pi / 2,
        "spun": abs(trailer) > 4 * math.pi,
        "trailer_out": not (0 <= x <= 200 and -100 <= y <= 100),
        "cab_out": not (0 <= nose.real <= 200 and -100 <= nose.imag <= 100),
    }
    ending = next((name for name, happened in endings.items() if happened), None)
    if ending:
        return (x, y, trailer, cab), 10 if ending == "goal" else failure_reward, ending
    return (x, y, trailer, cab), -0.03 * x**0.6 - 0.002 * abs(y) ** 1.2 - 0.1 * abs(trailer) + 0.4, None


class Network:
    """`inner` is (inputs + 1, hidden) and `outer` is (hidden + 1, actions); the last row of each is the bias."""

    def __init__(self, inner, outer, params):
        self.inner, self.outer, self.params = inner.astype(float), outer.astype(float), params
        self.forget()

    def forget(self):
        self.inner_trace, self.outer_trace = 0 * self.inner, 0 * self.outer

    def forward(self, state):
        x, y, trailer, cab = state
        z = np.array([6 * x / 200 - 3, 3 * y / 100, trailer, cab, self.params.bias])
        hidden = np.append(np.tanh(z @ self.inner), self.params.bias)
        return z, hidden, hidden @ self.outer

    def learn(self, state, action, reward, next_state, next_action, ending):
        p = self.params
        z, hidden, values = self.forward(state)
        following = self.forward(next_state)[2]
        future = following.max() if p.target == "q-learning" else following[next_action]
        terminal = ending == "goal" or (ending and not p.bootstrap_failures)
        error = reward + (0 if terminal else p.gamma * future) - values[action]
        outer_gradient = np.outer(hidden, np.eye(3)[action])
        inner_gradient = np.outer(z, (1 - hidden[:-1] ** 2) * self.outer[:-1, action])
        if p.trace == "momentum":
            self.inner_trace = p.lambda_ * self.inner_trace + error * inner_gradient
            self.outer_trace = p.lambda_ * self.outer_trace + error * outer_gradient
            error = 1
        else:
            self.inner_trace = p.gamma * p.lambda_ * self.inner_trace + inner_gradient
            self.outer_trace = p.gamma * p.lambda_ * self.outer_trace + outer_gradient
        self.inner += p.alpha * p.alpha_ratio * error * self.inner_trace
        self.outer += p.alpha * error * self.outer_trace
        if p.target == "q-learning" and following[next_action] < following.max():
            self.forget()


def jeep_moves(state, distance, tank):
    """{(position, fuel, depots): ending} for every action. `depots` has an entry for each point, and 0 for the base."""
    position, fuel, depots = state
    reached = [(to, fuel - abs(to - position), depots) for to in range(distance + 1) if 0 < abs(to - position) <= fuel]
    for taken in range(-fuel if position else 1, tank - fuel + 1):
        if taken and (position == 0 or taken <= depots[position]):
            left = tuple(held - taken * (point == position != 0) for point, held in enumerate(depots))
            reached.append((position, fuel + taken, left))
    return {
        (to, fuel, depots): "goal" if to == distance else "stranded" if to and not fuel + depots[to] else None
        for to, fuel, depots in reached
    }
