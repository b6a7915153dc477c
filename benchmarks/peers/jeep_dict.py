"""Peer: the jeep learner in plain Python, with tuples for states and a dict for values.

Usage: python jeep_dict.py 1D|2D [STEPS]. Prints CPU nanoseconds per training step.
"""

import random
import sys
import time

EPSILON, GAMMA, ALPHA, INITIAL, MAX_STEPS = 0.1, 0.99, 0.2, 0.5, 1000
DISTANCE, SIDE = 6, 3
NEIGHBOURS = [
    [other for other in range(SIDE**2) if abs(other % SIDE - point % SIDE) + abs(other // SIDE - point // SIDE) == 1]
    for point in range(SIDE**2)
]


def transfers(position, fuel, depots, seen, tank):
    if position == 0:
        return [(0, more, depots, seen) for more in range(fuel + 1, tank + 1)]
    before, here, after = depots[:position], depots[position], depots[position + 1 :]
    amounts = range(-fuel, min(here, tank - fuel) + 1)
    return [(position, fuel + taken, (*before, here - taken, *after), seen) for taken in amounts if taken]


def on_a_line(position, fuel, depots, seen):
    reach = range(max(0, position - fuel), min(DISTANCE, position + fuel) + 1)
    drives = [(to, fuel - abs(to - position), depots, to == DISTANCE) for to in reach if to != position]
    return drives + transfers(position, fuel, depots, seen, 3)


def on_a_plane(position, fuel, depots, seen):
    drives = [(to, fuel - 1, depots, seen | 1 << to) for to in NEIGHBOURS[position]] if fuel else []
    return drives + transfers(position, fuel, depots, seen, 4)


def train(successors, start, done, budget):
    values, steps = {}, 0
    while steps < budget:
        state = start
        for _ in range(MAX_STEPS):
            options = successors(*state)
            if random.random() < EPSILON:
                state = random.choice(options)
            else:
                worth = [
                    1.0
                    if to[3] == done
                    else GAMMA * values.get(to, INITIAL)
                    if to[1] or to[2][to[0]] or not to[0]
                    else 0.0
                    for to in options
                ]
                best, old = max(worth), values.get(state, INITIAL)
                values[state] = old + ALPHA * (best - old)
                ties = worth.count(best) > 1
                state = options[
                    random.choice([i for i, w in enumerate(worth) if w == best]) if ties else worth.index(best)
                ]
            steps += 1
            if state[3] == done or not (state[1] or state[2][state[0]] or not state[0]):
                break
    return steps


if __name__ == "__main__":
    task = {
        "1D": (on_a_line, (0, 3, (0,) * (DISTANCE + 1), False), True),
        "2D": (on_a_plane, (0, 4, (0,) * SIDE**2, 1), 2 ** (SIDE**2) - 1),
    }[sys.argv[1]]
    random.seed(0)
    began = time.process_time()
    steps = train(*task, int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000)
    print(f"{(time.process_time() - began) / steps * 1e9:.1f}")
