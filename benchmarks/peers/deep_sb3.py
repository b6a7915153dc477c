"""Prints Stable-Baselines3's CPU nanoseconds per step of training on one core: deep_sb3.py ENV_ID AGENT_AS_JSON STEPS

The agent is a study's table for `dqn` or `ppo`, with our defaults for what it leaves out.
"""

import json
import sys
import time
from unittest import mock

import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.utils import LinearSchedule

from rlcore.catalogue import built_in

torch.set_num_threads(1)
LOSSES = {"huber": torch.nn.functional.smooth_l1_loss, "mse": lambda a, b: torch.nn.functional.mse_loss(a, b) / 2}


def model_of(env, agent, seed):
    settings = built_in("agent", agent["name"]).params()._asdict() | agent
    activation = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}[settings.pop("activation")]
    policy = {"net_arch": list(settings.pop("net_arch")), "activation_fn": activation}
    if isinstance(rate := settings["learning_rate"], dict):
        settings["learning_rate"] = LinearSchedule(rate["start"], rate["end"], rate.get("over", 1))
    if settings.pop("name") == "ppo":
        policy["log_std_init"] = settings.pop("log_std_init")
        return PPO("MlpPolicy", env, policy_kwargs=policy, seed=seed, **settings)
    del settings["loss"]
    epsilon = settings.pop("epsilon")
    settings |= {"exploration_initial_eps": epsilon["start"], "exploration_final_eps": epsilon["end"]}
    return DQN("MlpPolicy", env, policy_kwargs=policy, seed=seed, exploration_fraction=epsilon["over"], **settings)


def learn(model, agent, steps, callback=None):
    """Their DQN has no choice of loss, so the function that it calls is replaced."""
    with mock.patch("torch.nn.functional.smooth_l1_loss", LOSSES[agent.get("loss", "mse")]):
        model.learn(steps, callback)


def greedy_returns(env, agent, steps, every, episodes, seed):
    """Returns the mean return of each evaluation."""
    model, tests, returns = model_of(env, agent, seed), make_vec_env(env, episodes, seed=(seed + 1) * 1000), []

    def evaluate(*_):
        if model.num_timesteps % every == 0:
            returns.append(float(evaluate_policy(model, tests, episodes)[0]))
        return model.num_timesteps < steps

    learn(model, agent, steps, evaluate)
    return returns


if __name__ == "__main__":
    agent = json.loads(sys.argv[2])
    model, began = model_of(sys.argv[1], agent, 0), time.process_time()
    learn(model, agent, int(sys.argv[3]))
    print((time.process_time() - began) / model.num_timesteps * 1e9)
