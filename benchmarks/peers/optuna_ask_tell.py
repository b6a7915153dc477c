"""Peer: Optuna at its cheapest, in memory, with a random sampler and no work. Prints CPU microseconds per trial."""

import time

import optuna

TRIALS = 5000

optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
began = time.process_time()
for _ in range(TRIALS):
    trial = study.ask()
    study.tell(trial, trial.suggest_float("epsilon", 0, 1) + trial.suggest_float("gamma", 0, 1))
print(f"{(time.process_time() - began) / TRIALS * 1e6:.1f}")
