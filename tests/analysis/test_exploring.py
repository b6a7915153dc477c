"""Each control of the page, used in a browser and checked against the runs."""

import numpy as np
import pandas as pd
import pytest

from analysis.report import tables
from tests.analysis import synthetic
from tests.analysis.test_page import drawn, opened

AXES = {"alpha": [0.1, 0.2, 0.4], "kind": ["a", "学习"], "depth": [1, 2]}
SCORES = (
    np.array([10, 20, 30])[:, None, None, None]
    + np.array([0, 4])[:, None, None]
    + np.array([0, 1])[:, None]
    + np.array([-0.1, 0, 0.1])
)


@pytest.fixture(scope="module")
def report():
    design, cells, runs = synthetic.scored(*synthetic.grid(AXES), SCORES.reshape(12, 3))
    return tables.build(design, cells, runs, synthetic.learning_curves(np.random.default_rng(0), runs))


@pytest.fixture(scope="module")
def shared_page(browser, report, tmp_path_factory):
    return opened(browser, tmp_path_factory.mktemp("page"), report)


@pytest.fixture
def page(shared_page):
    shared_page.reload()
    drawn(shared_page)
    return shared_page


def point_at(page, across, up):
    """The arguments are fractions of the map, from its bottom left."""
    tiles = page.locator("#map g.mark-rect").first
    tiles.scroll_into_view_if_needed()
    box = tiles.bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"])
    return page.locator("#tip").inner_text()


def rows(table):
    return table.evaluate("table => [...table.rows].map(row => [...row.cells].map(cell => cell.innerText.trim()))")


def test_any_two_axes_with_the_others_held_or_averaged(page):
    controls = page.locator("#map .controls")
    assert "alpha: 0.1\nkind: a\ndepth: 2\nruns: 3\nmean score (95% interval): 11 (" in point_at(page, 0.1, 0.2)
    controls.locator("label", has_text="Up").locator("select").select_option(label="depth")
    assert "alpha: 0.4\nkind: 学习\ndepth: 1" in point_at(page, 0.9, 0.2)
    controls.locator("label:visible").last.locator("select").select_option(label="a")
    assert "alpha: 0.4\nkind: a\ndepth: 1\nruns: 3\nmean score (95% interval): 30 (" in point_at(page, 0.9, 0.25)
    controls.locator("label:visible").last.locator("select").select_option(label="averaged")
    assert point_at(page, 0.4, 0.9) == f"The mean of 2 cells: {SCORES[1, :, 1].mean():g}"
    controls.locator("label", has_text="Across").locator("select").select_option(label="depth")
    assert point_at(page, 0.1, 0.9) == f"The mean of 2 cells: {SCORES[2, :, 0].mean():g}"


def test_a_click_opens_a_cell_and_two_stand_side_by_side(page):
    point_at(page, 0.1, 0.2)
    page.mouse.down(), page.mouse.up()
    assert [row[-1] for row in rows(page.locator("#runs table"))] == ["score", "10.9", "11", "11.1"]
    page.get_by_role("button", name="Compare with another cell").click()
    page.get_by_role("button", name="Open").first.click()
    assert rows(page.locator("#numbers"))[1:4] == [["alpha", "0.1", "0.4"], ["kind", "a", "学习"], ["depth", "2", "2"]]
    page.wait_for_function("() => document.querySelectorAll('#details g.mark-line').length === 12")
    assert page.locator("#runs table").count() == 2
    page.get_by_role("button", name="Compare with another cell").click()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Open").first.click()
    assert rows(page.locator("#numbers"))[1] == ["alpha", "0.4"]
    page.get_by_role("button", name="Close").click()
    assert not page.locator("#details").is_visible()


def test_the_table_is_sorted_and_searched_from_the_keyboard(page):
    table = page.locator("table.cells")
    assert rows(table)[1][1:4] == ["0.4", "学习", "2"]
    page.get_by_role("button", name="mean score").focus()
    for order in (sorted(SCORES[..., 1].ravel(), reverse=True), sorted(SCORES[..., 1].ravel())):
        page.keyboard.press("Enter")
        assert [float(row[5].split()[0]) for row in rows(table)[1:]] == order
    page.locator(".find").fill("alpha = 0.20, 学习")
    assert [row[5].split()[0] for row in rows(table)[1:]] == ["24", "25"]
    page.get_by_role("button", name="Open").first.press("Enter")
    assert page.locator("#details").is_visible()
    page.keyboard.press("Escape")
    assert not page.locator("#details").is_visible()


def test_tables_and_figures_download(page, report):
    with page.expect_download() as saving:
        page.get_by_role("button", name="cells.csv").click()
    columns = ["alpha", "kind", "objective", "objective_low"]
    pd.testing.assert_frame_equal(pd.read_csv(saving.value.path())[columns], report.cells[columns], check_dtype=False)
    for kind, start in (("PNG", b"\x89PNG"), ("SVG", b"<svg")):
        with page.expect_download() as saving:
            page.locator("#map").get_by_role("button", name=kind).click()
        assert saving.value.suggested_filename == f"map.{kind.lower()}" and saving.value.path().read_bytes().startswith(
            start
        )


def test_tasks_on_a_dark_phone(browser, tmp_path):
    axes = {"env": ["near", "far"], "agent": ["a", "b"], "alpha": np.arange(10) / 10}
    scores = np.random.default_rng(0).normal(size=(40, 3)) + 1000 * (np.arange(40) >= 20)[:, None]
    report = tables.build(*synthetic.scored(*synthetic.grid(axes), scores, methods="agent", tasks=("env",)))
    page = opened(browser, tmp_path / "report", report, viewport={"width": 390, "height": 800}, color_scheme="dark")
    page.locator("#task").select_option(label="far")
    page.wait_for_selector("#task-2-map svg")
    page.locator(".task:visible .next").click()
    shown = [float(row[4].split()[0].replace(",", "")) for row in rows(page.locator("table.cells:visible"))[1:]]
    assert shown == pytest.approx(np.sort(scores[20:].mean(axis=1))[4::-1], abs=0.5)
    page.locator(".task:visible .previous").click()
    assert page.locator(".task:visible .count").inner_text() == "1 to 15 of 20"
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    ink, paper = page.evaluate(
        "[getComputedStyle(document.querySelector('svg text')).fill, getComputedStyle(document.body).backgroundColor]"
    )
    assert (ink, paper) == ("rgb(228, 232, 236)", "rgb(21, 25, 29)")
