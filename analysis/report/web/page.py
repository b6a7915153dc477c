"""Puts the page together, and saves each figure as files for print."""

import gzip
import hashlib
import json
from base64 import b64encode
from collections.abc import Hashable, Iterator
from dataclasses import replace
from html import escape
from importlib import resources
from importlib.metadata import version
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import vl_convert
from jinja2 import Environment, PackageLoader, StrictUndefined

from analysis import text
from analysis.arrays import has
from analysis.cache import cached
from analysis.design import STATUSES, Design
from analysis.report.charts import (
    comparison,
    influence,
    learning,
    maps,
    parameter_study,
    rungs,
    slices,
    times,
    unfinished,
)
from analysis.report.charts.spec import Chart, Spec
from analysis.report.sentences.phrases import setting, summed_up
from analysis.report.summary import MOST_TASKS, answer, next_steps, sentences
from analysis.report.tables import Tables
from analysis.report.web import data

VEGA_LITE = "6.4"
GLOBALS = "window.vegaEmbed = vegaEmbed;"  # what the page's own script needs of the bundle
MOST_ERRORS, MOST_DIFFERENCES, MOST_SECTIONS = 10, 30, 60
PIXELS_PER_POINT = 1.5


def files(tables: Tables) -> dict[str, bytes]:
    """Returns the contents by path within the report's folder."""
    design, parts = tables.design, _parts(tables)
    sections = [_section(*part, sharing=len(parts)) for part in parts]
    leading = list(unfinished.charts(tables))
    leading += comparison.charts(design, tables.comparison) if tables.comparison else ()
    charts = [*leading, *(chart for section in sections for chart in section["charts"] + section["curves"])]
    saved = [
        *leading,
        *(chart for section in sections[: MOST_TASKS + 1] for chart in section["charts"] + section["curves"]),
    ]
    payload = {"specs": {each.name: each.spec for each in charts}, "sections": [each["data"] for each in sections]}
    scripts = [_vega(), resources.files(__package__).joinpath("page.js").read_text(encoding="utf-8")]
    templates = Environment(loader=PackageLoader("analysis.report", "web"), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"percent": text.percent, "number": text.number, "stated": text.stated}
    html = templates.get_template("page.html").render(
        design=design,
        sentences=sentences(tables),
        objective=summed_up(design),
        compared=leading,
        differences=tables.comparison.differences[:MOST_DIFFERENCES].to_dict("records") if tables.comparison else [],
        sections=sections,
        statuses={status: count for status in STATUSES if (count := int(has(tables.runs, "status", status).sum()))},
        errors=_errors(design, tables.runs),
        downloads=data.downloads(tables),
        payload=b64encode(gzip.compress(json.dumps(payload, separators=(",", ":")).encode(), 4, mtime=0)).decode(),
        scripts=scripts,
        hashes=[b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
    )
    return {name: content for chart in saved for name, content in _saved(chart)} | {"index.html": html.encode()}


def preview(tables: Tables) -> str:
    """Returns the map, or the first figure of a study that has none, and the curves of unfinished runs."""
    shown = []
    for task, _, part in _parts(tables)[:1]:
        first = sorted(islice(_charts(part), 2), key=lambda chart: chart.name != "map")[:1]
        scope = f": {task}" * bool(task) + ", so far" * tables.design.outstanding
        shown += [replace(chart, title=chart.title + scope) for chart in first]
    return "".join(
        f"<figure><figcaption>{escape(chart.title)}</figcaption>{_svg(chart.spec | {'background': None})}</figure>"
        for chart in (*shown, *unfinished.charts(tables))
    )


def _parts(tables: Tables) -> list[tuple[str, str, Tables]]:
    """Returns each section's title, the prefix of its figures' names, and its tables."""
    parts = [("", "", tables)]
    if tables.design.tasks:
        parts = [("all tasks at once", "", tables.across_tasks)] if tables.across_tasks else []
        parts += [(name, f"task-{n}-", each) for n, (name, each) in enumerate(tables.by_task.items(), 1)]
    return [part for part in parts if len(part[2].runs)][:MOST_SECTIONS]


def _svg(spec: Spec) -> str:
    return vl_convert.vegalite_to_svg(spec, VEGA_LITE, allowed_base_urls=[])


def _saved(chart: Chart) -> Iterator[tuple[str, bytes]]:
    svg = _svg(chart.spec)
    yield f"figures/{chart.name}.png", vl_convert.svg_to_png(svg, PIXELS_PER_POINT)
    yield f"figures/{chart.name}.pdf", vl_convert.svg_to_pdf(svg)


def _vega() -> str:
    """Bundling takes two seconds, so a machine does it once."""
    name = f"vega-{version('vl-convert-python')}-{VEGA_LITE}.js"
    return cached(name, lambda: vl_convert.javascript_bundle(GLOBALS, VEGA_LITE).encode()).decode()


def _section(title: str, prefix: str, tables: Tables, sharing: int) -> dict[str, Any]:
    """`sharing` is the number of sections among which the page's room is divided."""
    design, curves = tables.design, learning.sampled(tables)
    confirmed = tables.cells[has(tables.cells, "phase", "confirm")]
    return {
        "title": title,
        "prefix": prefix,
        "design": design,
        "sentences": [*answer(tables), *next_steps(tables)],
        "objective": summed_up(design),
        "charts": [replace(chart, name=prefix + chart.name) for chart in _charts(tables)],
        "curves": [replace(chart, name=prefix + chart.name) for chart in learning.charts(tables, curves)],
        "boxes": [*tables.regions.to_dict("records"), *tables.candidates.to_dict("records")],
        "confirmed": _with_settings(design, confirmed),
        "data": data.to_look_up(tables, curves, sharing),
    }


def _charts(tables: Tables) -> Iterator[Chart]:
    if tables.design.pruned_by:  # most cells then have no figures to map
        yield from rungs.charts(tables)
    for assessment in () if tables.design.pruned_by else tables.assessments:
        design = assessment.design
        yield from parameter_study.charts(design, tables)
        yield from maps.charts(assessment, tables)
        yield from slices.charts(fit, tables) if (fit := tables.fit_of(design)) else ()
        yield from influence.charts(design, tables)
        yield from () if design.scored else times.charts(design, tables)


def _with_settings(design: Design, cells: pd.DataFrame) -> list[dict[Hashable, Any]]:
    return [cell | {"setting": setting(design, cells, row)} for row, cell in enumerate(cells.to_dict("records"))]


def _errors(design: Design, runs: pd.DataFrame) -> list[dict[str, Any]]:
    """Returns the commonest messages, each with one run that gave it."""
    failed = runs[has(runs, "status", "error")]
    messages = failed["error"].fillna("(no message)")
    errors = []
    for message, total in messages.value_counts().head(MOST_ERRORS).items():
        row = int(np.argmax(messages == message))
        example = {"run_id": failed["run_id"].iloc[row], "setting": setting(design, failed, row)}
        errors.append({"message": message, "runs": total, **example})
    return errors
