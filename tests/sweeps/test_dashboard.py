"""The real optuna-dashboard in a real browser, which may reach nothing but that local server."""

import base64
import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
from playwright.sync_api import Error

import sweeps
from tests.sweeps.interruptions import interrupt
from tests.sweeps.processes import running
from tests.sweeps.searches import GRID, GUIDED, study_file
from tests.sweeps.studies import JEEP
from tests.sweeps.support import RLSWEEP, rlsweep, wait_until

EPSILONS = [0, 0.05, 0.2, 0.4]
TRACES = "[...document.querySelectorAll('.js-plotly-plot')].flatMap(plot => plot.data ?? [])"


@pytest.fixture(scope="module")
def jeep(tmp_path_factory):
    study = JEEP | {"seeds": 16, "space": JEEP["space"] | {"epsilon": EPSILONS}}
    return sweeps.run(study, tmp_path_factory.mktemp("jeep"), workers=1, figures=False)


@contextmanager
def serving(*command):
    """The address that the server prints, once it answers."""
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        address = next(found[0] for line in process.stdout if (found := re.search(r"http://127.0.0.1:\d+/", line)))
        wait_until(lambda: answers(address))
        yield address
    finally:
        process.kill()
        process.communicate()


def ours(folder):
    return serving(RLSWEEP, "dashboard", folder, "--port", 0)


def plain(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    return serving(Path(sys.executable).with_name("optuna-dashboard"), folder / "optuna.log", "--port", port)


def answers(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.split(":")[2].strip("/")))) == 0


def get(address, **headers):
    return json.load(build_opener(ProxyHandler({})).open(Request(address, headers=headers)))


def trials(address):
    (study,) = get(f"{address}api/studies")["study_summaries"]
    return get(f"{address}api/studies/{study['study_id']}")["trials"]


def cell_of(trial):
    return next(each["value"] for each in trial["user_attrs"] if each["key"] == "cell_id")


@contextmanager
def visiting(browser, address):
    page, elsewhere = browser.new_page(viewport={"width": 1400, "height": 1000}), []
    page.set_default_timeout(40_000)
    page.route(
        lambda url: not url.startswith(address), lambda route: (elsewhere.append(route.request.url), route.abort())
    )
    yield page
    page.close()
    assert not elsewhere


def inner(page):
    """The frame that has Optuna's own page."""
    return page.frames[-1]


def tiles(page):
    """How many the panel's map has."""
    (found := page.locator("#figures g.mark-rect.role-mark").first.locator("path")).first.wait_for()
    return found.count()


def trace(page, condition):
    """The data of a drawn plot. The page's security policy rules out `wait_for_function`."""

    def found():
        page.wait_for_timeout(200)
        with suppress(Error):  # the page may be moving to another study
            return inner(page).evaluate(f"{TRACES}.find(trace => {condition})")

    wait_until(found, 60)
    return found()


def contour(page, address):
    """Its values, by the two parameters."""
    (study,) = get(f"{address}api/studies")["study_summaries"]
    page.goto(f"{address}dashboard/studies/{study['study_id']}/analytics")
    drawn = trace(page, "trace.type == 'contour'")
    if isinstance(z := drawn["z"], dict):  # as Plotly's Python package packs it
        z = np.frombuffer(base64.b64decode(z["bdata"]), z["dtype"]).reshape(len(drawn["y"]), -1)
    z = np.array(z, float)
    return {(float(drawn["x"][i]), float(drawn["y"][j])): z[j, i] for j, i in np.argwhere(~np.isnan(z))}


@pytest.mark.parametrize("server", [ours, plain])
def test_history_importances_and_contour_show_the_cells(browser, jeep, server):
    with server(jeep.folder) as address, visiting(browser, address) as page:
        page.goto(f"{address}dashboard")
        (page.frame_locator("iframe") if server is ours else page).get_by_text(". study").click()
        history = trace(page, "trace.mode == 'markers' && trace.y.length")
        assert sorted(history["y"]) == sorted(jeep.cells["probability"])
        importances = trace(page, "trace.type == 'bar' && trace.y.includes('gamma')")
        assert sorted(importances["y"]) == ["epsilon", "gamma"] and sum(importances["x"]) == pytest.approx(1)
        if server is ours:
            number = re.search(r"That is trial (\d+)", page.inner_text("details"))[1]
            assert cell_of(trials(address)[int(number)]) == jeep.recommendation["cell_id"][0]
            inner(page).get_by_text(f"Best Trial (number={number})").wait_for()
            assert jeep.summary[0] in page.inner_text("details")
            assert tiles(page) == 16
        assert contour(page, address) == jeep.cells.set_index(["epsilon", "gamma"])["probability"].to_dict()


def test_a_copied_folder_without_its_journal_or_code_and_a_zero_among_numbers(browser, tmp_path):
    (source := tmp_path / "elsewhere").mkdir()
    study = study_file(source, GRID | {"space": {"x": [0, 0.9], "y": [0, 5, 10]}})
    cells = sweeps.run(study, source / "out", workers=1, figures=False).cells
    copy = shutil.copytree(source / "out", tmp_path / "copy", ignore=shutil.ignore_patterns("optuna.log"))
    shutil.rmtree(source)
    with ours(copy) as address, visiting(browser, address) as page:
        assert contour(page, address) == cells.set_index(["x", "y"])["probability"].to_dict()
        (copy / "optuna.log").unlink()
        assert len(trials(address)) == 6
        with pytest.raises(HTTPError, match="403"):
            get(f"{address}api/studies", Host="example.invalid")


def test_pruned_trials_do_not_shift_the_contour(browser, tmp_path):
    study = GUIDED | {"search": {"sampler": "tpe", "points": 12, "batch": 6, "confirm_seeds": 8}}
    cells = sweeps.run(study_file(tmp_path, study), tmp_path / "out", workers=1, figures=False).cells
    assert (pruned := cells["runs"] == 3).any()
    with ours(tmp_path / "out") as address, visiting(browser, address) as page:
        assert contour(page, address) == cells[~pruned].set_index(["x", "y"])["probability"].to_dict()


def test_an_open_page_follows_a_sweep_and_keeps_a_note_that_is_typed_while_its_study_is_replaced(browser, tmp_path):
    out, study = tmp_path / "out", study_file(tmp_path, GRID)
    (tmp_path / "gate").touch()
    with running(tmp_path, RLSWEEP, "run", study, "--workers", 1, "--no-figures", "--out", out) as process:
        wait_until(lambda: (out / "optuna.log").exists() and '"op_code":4' in (out / "optuna.log").read_text())
        with ours(out) as address, visiting(browser, address) as page:
            assert "Running" in {trial["state"] for trial in trials(address)}
            page.goto(address)
            assert 1 <= tiles(page) <= 8
            assert re.match(r"The sweep is running: \d+ of 48 runs done", page.inner_text("summary"))
            (tmp_path / "gate").unlink()
            assert process.wait(120) == 0
            page.get_by_text("The sweep is finished: 48 of 48 runs done.").wait_for()

            old = get(f"{address}rlsweep/current")["study"]
            wait_until(lambda: len(trials(address)) == 8)  # the dashboard caches them for two seconds
            noted = trials(address)[3]
            page.goto(f"{address}dashboard/studies/{old}/trials?numbers=3")
            frame = page.frame_locator("iframe")
            frame.get_by_test_id("EditIcon").click()
            frame.locator("textarea").first.fill("typed meanwhile")
            sweeps.run(study, out, overrides={"space.y": [0, 1, 2]}, workers=1, figures=False)
            page.get_by_text("72 of 72 runs done").wait_for()
            frame.get_by_role("button", name="Save").click()
            page.wait_for_url(f"**/studies/{old + 1}/**")
            found = {cell_of(each): each["note"]["body"] for each in trials(address) if each["note"]["body"]}
            assert found == {cell_of(noted): "typed meanwhile"}


def test_the_trials_of_a_sweep_that_is_killed_are_not_left_running(tmp_path):
    out = tmp_path / "out"
    (tmp_path / "gate").touch()
    with running(tmp_path, RLSWEEP, "run", study_file(tmp_path, GRID), "--workers", 1, "--out", out) as process:
        wait_until(lambda: (out / "optuna.log").exists() and '"state":0' in (out / "optuna.log").read_text())
        with ours(out) as address:
            assert get(f"{address}rlsweep/current")["status"] == "running"
            interrupt(process, signal.SIGKILL, tmp_path)
            wait_until(lambda: get(f"{address}rlsweep/current")["status"] == "unfinished")
            assert {trial["state"] for trial in trials(address)} == {"Complete"}


def test_a_folder_that_cannot_be_written_to_is_shown_from_a_copy(jeep, tmp_path):
    copy = shutil.copytree(jeep.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*optuna*"))
    (copy / ".optuna.lock").mkdir()  # permissions would not stop root
    with ours(copy) as address:
        assert len(trials(address)) == 16
    assert not (copy / "optuna.log").exists()


def test_a_wrong_folder_and_a_taken_port_are_explained(jeep, tmp_path):
    assert "holds no results" in rlsweep("dashboard", tmp_path, expect=2)
    assert not list(tmp_path.iterdir())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in rlsweep("dashboard", jeep.folder, "--port", taken.getsockname()[1], expect=2)
