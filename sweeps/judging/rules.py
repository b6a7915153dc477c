"""What a stored plan's rule looks at, in which direction, and how that is put into words."""

from analysis.design import Design
from analysis.text import listed, stated
from rlcore.catalogue import built_in
from sweeps.store.plan import RuleConfig


def metric_of(rule: RuleConfig) -> str:
    """Returns the metric or curve that the rule judges. For one that plays the policy, the return stands in."""
    if "metric" in rule.params:
        return str(rule.params["metric"])
    return "return" if built_in("convergence", rule.name).plays_policy else "success"


def wants_more(design: Design, rule: RuleConfig) -> bool:
    return design.wants_more(metric_of(rule), rule.params.get("direction", "auto"))


def meaning(design: Design, rule: RuleConfig) -> str:
    """Returns the words that follow "A run has converged"."""
    code, level = built_in("convergence", rule.name), rule.params.get("level", 0)
    values = rule.params | {"direction": "maximize" if wants_more(design, rule) else "minimize"}
    params = code.params(**{key: values[key] for key in code.params._fields if key in values})
    if isinstance(level, dict):
        number = percentage = f"its task's level ({listed([f'{each:g}' for each in level.values()])})"
    else:
        number, percentage = f"{level:g}", stated(level)
    return str(code.describe(params, number, percentage))
