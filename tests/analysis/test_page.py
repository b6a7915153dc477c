import json
import shutil

import numpy as np
import pandas as pd
import pytest

from analysis.report import summary, tables, writing
from tests.analysis import synthetic

SCRIPT = "<script>document.title='run'</script>"
NOT_MATHS = r"$\nonsense_1$"  # as mathematics, this would fail to draw


def build(design, cells, chances, change=lambda runs: runs):
    rng = np.random.default_rng(0)
    runs = synthetic.simulate(rng, design, cells, np.broadcast_to(chances, len(cells)))
    return tables.build(design, cells, change(runs), synthetic.learning_curves(rng, runs))


def opened(browser, folder, built, **options):
    """The page is opened alone, away from its folder, and must ask for nothing and log no error."""
    writing.write(folder, built, figures=True)
    alone = shutil.copy(folder / "index.html", folder.parent / f"{folder.name}.html")
    page, requests, errors = browser.new_page(**options), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", errors.append)
    page.goto(alone.as_uri())
    drawn(page)
    assert requests == [page.url] and not errors
    assert page.locator("figure:visible .chart svg").count() == page.locator("figure:visible").count()
    assert all(
        (folder / "figures" / f"{name}.{kind}").stat().st_size > 2000
        for name in figures(page)
        for kind in ("png", "pdf")
    )
    return page


def drawn(page):
    page.wait_for_selector("body[aria-busy=false]", timeout=120_000)


def figures(page):
    return {figure.get_attribute("id") for figure in page.locator("figure").all()}


def test_page_leads_with_the_answer_and_users_text_stays_text(browser, tmp_path):
    axes = {NOT_MATHS: [1, 2, 3], SCRIPT: ["$x_1$", "_b"], "flag": [True, False]}
    design, cells = synthetic.grid(axes, name=SCRIPT, study_text=SCRIPT, command=SCRIPT)

    def crash_one(runs):
        runs.loc[0, ["status", "error"]] = ["error", SCRIPT]
        return runs

    built = build(design, cells, np.where((cells[NOT_MATHS] > 1) & (cells[SCRIPT] == "$x_1$"), 1, 0), crash_one)
    page = opened(browser, tmp_path, built)
    assert f"where {NOT_MATHS} >= 2 and {SCRIPT} = $x_1$." in page.locator("#answer p").first.inner_text()
    assert page.locator("pre").all_inner_texts() == [SCRIPT] * 3
    assert figures(page) == {"map", "sensitivity", "times", "curves", "curves-by-step", "endings"}
    assert {NOT_MATHS, "$x_1$"} <= set(page.locator("#map text").all_text_contents())
    page.get_by_role("button", name="Open").first.click()
    assert SCRIPT in page.locator("#numbers").inner_text()
    assert page.locator("script").count() == 2 and page.title().startswith(SCRIPT)


@pytest.mark.parametrize(
    ("axes", "chance", "says", "shows"),
    [
        ({}, 1, "60 of 60 runs converged", "times"),
        ({"x": [1, 2]}, 0, "Try a larger budget", "map"),
        ({"x": [1, 2], "y": ["a", "b"]}, 1, "widen the ranges", "map"),
        (dict.fromkeys("abcdef", (0, 1)), 0.5, "No region is shown", "map"),
    ],
)
def test_page_reads_with_any_number_of_axes_and_any_result(browser, tmp_path, axes, chance, says, shows):
    page = opened(browser, tmp_path, build(*synthetic.grid(axes), chance))
    assert says in page.locator("#answer").inner_text()
    assert shows in figures(page)


def test_page_of_a_guided_search_without_times_or_curves(browser, tmp_path):
    design, cells, runs = synthetic.guided_search(np.random.default_rng(0))
    runs[["converged_at", "converged_steps", "episodes", "steps"]] = pd.NA
    page = opened(browser, tmp_path, tables.build(design, cells, runs))
    assert page.locator("#answer p").first.inner_text().startswith("The search's best")
    assert page.locator("#confirmed tr").count() == 1 + design.confirm_cells
    assert "times" not in figures(page)


@pytest.mark.parametrize("finished", [0, 3, 40])
def test_page_in_mid_sweep_with_an_axis_that_some_cells_lack(browser, tmp_path, finished):
    design, cells = synthetic.grid({"agent": ["table", "net"], "lambda": [0.1, 0.9]})
    cells = cells[1:].assign(**{"lambda": [None, 0.1, 0.9]})
    built = build(design, cells, [1, 0, 0.5], lambda runs: runs.sample(finished, random_state=0))
    answer = opened(browser, tmp_path, built).locator("#answer").inner_text()
    assert ("The sweep is unfinished" if finished else "No run has finished") in answer


def test_an_empty_value_is_quoted():
    built = build(*synthetic.grid({"schedule": ["", "cosine"]}), [1, 0])
    assert 'where schedule = "".' in summary.sentences(built)[0]
    assert built.predict(pd.DataFrame({"schedule": [""]})) > 0.8


def test_a_new_report_removes_its_own_stale_files_and_no_others(tmp_path):
    built = build(*synthetic.grid({}), 1)
    folder = tmp_path / "report"
    writing.write(folder, built, figures=True)
    mine = [folder / "figures" / "mine.png", tmp_path / "notes.txt"]
    for path in mine:
        path.write_text("mine")
    manifest = folder / writing.MANIFEST
    manifest.write_text(json.dumps([*json.loads(manifest.read_text()), "../notes.txt"]))
    writing.write(folder, built, figures=False)
    left = {path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".parquet"}
    assert left == {*mine, manifest}
    pd.testing.assert_frame_equal(pd.read_parquet(folder / "cells.parquet"), built.cells)
