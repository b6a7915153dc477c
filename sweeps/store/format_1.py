"""Reads format 1 as today's format. Its files are never changed."""

import tomllib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from analysis.arrays import Flags, Floats, Ints
from analysis.design import Axis
from rlcore.catalogue import built_in
from sweeps.identity.spec import Config, PartConfig, canonical
from sweeps.store.columns import AT_EPISODE, AT_STEP, CURVE, equals, point_counts, points
from sweeps.study.comparison import comparison

# Format 1 made the rule part of a function's config, and kept its curves only in bins. Such a run answers to the id
# that its cell has today as well, but cannot be judged by another rule that needs every episode.
ALIAS, RULE = "alias", "rule"
SUCCESSES = {"cart-pole": "timeout"}  # of the built-in environments whose success is not "goal"


def id_columns(table: pa.Table) -> list[str]:
    """Returns the columns with the ids that the table's runs answer to."""
    return [name for name in ("cell_id", ALIAS) if name in table.column_names]


def upgrade_shard(table: pa.Table) -> pa.Table:
    converged, exhausted = (equals(table, "status", status) for status in ("converged", "exhausted"))
    texts = table["settings"].cast(pa.string()).combine_chunks().dictionary_encode()
    configs, config = [Config.parse(text) for text in texts.dictionary.to_pylist()], texts.indices.to_numpy()
    verdict = np.select([exhausted, converged & _relapsed(table, configs, config), converged], [0, 1, 2], 3)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    del columns["settings"]
    columns |= {
        "config": texts,
        "status": pc.if_else(converged | exhausted, "completed", table["status"]),
        "verdict": pa.array(["not converged", "relapsed", "converged", None]).take(verdict),
        "failure": pa.nulls(len(table), pa.string()),
        "signal": pa.nulls(len(table), pa.int8()),
    }
    ruled = [each if not each.loop and "convergence" in each.parts else None for each in configs]
    if any(ruled):
        aliases = [each and Config({"trainer": each.parts["trainer"]}).id for each in ruled]
        rules = [each and canonical(each.parts["convergence"]) for each in ruled]
        columns |= {ALIAS: pa.array(aliases).take(config), RULE: pa.array(rules).take(config)}
    if f"{CURVE}episode" in columns:
        endings = np.array([_success(each) for each in configs])[config]
        columns = {name: each for name, each in columns.items() if not name.startswith(CURVE)} | _curves(table, endings)
    return pa.table(columns)


def _relapsed(table: pa.Table, configs: list[Config], config: Ints) -> Flags:
    """Format 1 did not check for a relapse, but its rules' metrics show the plain ones."""
    went_on = np.array([not (each.loop and each.loop.stop) for each in configs])[config]
    rules = [each.parts.get("convergence", PartConfig("", {})) for each in configs]
    floors, plays = np.full(len(rules), -np.inf), np.array([rule.code.startswith("greedy") for rule in rules])
    for place, (code, params) in enumerate(rules):
        if code.startswith(("threshold", "plateau")):
            rule = built_in("convergence", code.partition("@")[0]).params(**params)
            floors[place] = rule.level - abs(rule.level) / 2 if rule.window >= 20 else -np.inf
    level, length = (
        table[name].to_numpy() if name in table.column_names else np.zeros(len(table))
        for name in ("metric.level", "metric.policy_length")
    )
    return np.asarray(went_on & ((level < floors[config]) | (plays[config] & np.isnan(length))))


def _success(config: Config) -> str:
    """Returns the ending that counted as a success, or nothing where only a plug-in's code could tell."""
    if "trainer" in config.parts:
        return "success"
    code, params = config.parts["env"]
    if code.startswith("gymnasium:"):
        return "truncated" if params.get("success") == "truncated" else "goal"
    return "" if "#" in code else SUCCESSES.get(code.partition("@")[0], "goal")


def _curves(table: pa.Table, endings: np.ndarray[Any, Any]) -> dict[str, pa.Array]:
    counts = point_counts(table, f"{CURVE}episode")
    run, offsets = np.repeat(np.arange(len(table)), counts), np.append(0, counts.cumsum())
    old = {name: points(table, name, counts) for name in table.column_names if name.startswith(CURVE)}
    episode = np.fmin(old.pop(f"{CURVE}episode").values, table["episodes"].to_numpy()[run])
    length = points(table, f"{CURVE}steps", counts).values
    sizes = np.where(np.diff(run, prepend=-1), episode, np.diff(episode, prepend=0))
    totals = np.append(0, np.nan_to_num(length * sizes).round().cumsum())
    step = totals[1:] - totals[offsets[run]]
    # The lengths may count a failed episode as longer than it was, and then they do not tell the steps.
    adds_up = np.diff(totals[offsets]) <= table["steps"].to_numpy() * (1 + 1e-6)
    timed = adds_up[run] & np.isfinite(length)
    success = np.full(len(run), np.nan)
    for ending in set(endings):
        success = np.where((endings == ending)[run], points(table, f"{CURVE}share_{ending}", counts).values, success)
    reward = points(table, f"{CURVE}return", counts).values / np.where(timed & (length > 0), length, np.nan)

    def lists(values: Floats, present: Any, kind: pa.DataType) -> pa.Array:
        flat = pa.array(np.where(present, values, 0), mask=~present).cast(kind, safe=False)
        return pa.ListArray.from_arrays(offsets.astype(np.int32), flat)

    renamed = {f"{CURVE}steps": f"{CURVE}length", f"{CURVE}share_success": f"{CURVE}success"}
    curves = {f"{CURVE}success": (success, ~np.isnan(success)), f"{CURVE}reward": (reward, ~np.isnan(reward))}
    curves |= {renamed.get(name, name): column for name, column in old.items()}
    return {
        AT_EPISODE: lists(episode, np.ones(len(run), bool), pa.int64()),
        AT_STEP: lists(step, timed, pa.int64()),
        **{name: lists(values, present, pa.float32()) for name, (values, present) in curves.items() if present.any()},
    }


def upgrade_plan(facts: dict[str, Any]) -> dict[str, Any]:
    design = dict(facts["design"])
    rule = tomllib.loads(design["study_text"]).get("convergence")
    stop = rule.pop("stop", None) if rule else None
    design |= {"budget": design.pop("episodes"), "stops_early": bool(stop), "has_verdict": True}
    if design["sampler"] != "tpe":
        axes = [Axis(axis["name"], axis["values"]) for axis in design["axes"]]
        design |= comparison({}, axes, guided=False)._asdict()
    return facts | {"design": design, "rule": rule and [rule.pop("rule"), rule, stop is not None]}
