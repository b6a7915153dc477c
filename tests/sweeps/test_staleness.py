"""A stored run is used again exactly as long as all that it read is the same."""

import hashlib
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import sweeps
from rlcore.envs import cliff_walking, truck
from sweeps.code.references import refer
from sweeps.driver import forecast
from sweeps.replay.replaying import replay
from sweeps.store.folder import Folder
from sweeps.study.resolve import load_study
from tests.sweeps.projects import install, sweep, values, write
from tests.sweeps.test_own_code import CORRIDOR

HEADER = "import glob, os, subprocess, sys\nfrom pathlib import Path\n"
ALL_KINDS = """
def train(params, seed):
    import shiny
    Path("main.out").write_text(subprocess.check_output([sys.executable, "main.py"], text=True))
    found = [
        Path("config.txt").read_text(), Path("main.out").read_text(), subprocess.check_output("sh run.sh", shell=True),
        os.environ["SCALE"], os.environ.copy().get("SHIFT", 0), shiny.V,
        sum(int(open(f).read()) for f in glob.glob("d/*.n")),
    ]
    return {"v": sum(map(int, found))}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "libraries")])
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python itself misses an edit within the second
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("shiny", None)


def trainer(*lines):
    write({"t.py": HEADER + "\n    ".join(["def train(params, seed):", *lines])})


def planned(**keys):
    """Returns what `rlsweep plan` says is stored, without a trial of the rest."""
    study = load_study({"seeds": 2, "trainer": "t.py:train", "search": {"objective": "v"}} | keys)
    return next(forecast.preview(study, Folder(Path("out"), print), 1)).rpartition(": ")[2]


def test_each_kind_of_input_is_named_when_it_changes_and_retrains(monkeypatch, capfd):
    main = "import os, sibling\nprint(sibling.V + int(open('child.txt').read()) + int(os.getenv('CHILDS', 0)))"
    write({"t.py": HEADER + ALL_KINDS, "config.txt": "0", "main.py": main, "sibling.py": "V = 0", "child.txt": "0"})
    write({"run.sh": "echo 0", "d/a.n": "0"})
    install("shiny", "V = 0")
    monkeypatch.setenv("SCALE", "0")
    assert values(seeds=1) == [0]
    monkeypatch.setenv("UNREAD", "1")
    write({"unread.txt": "", "main.py": f'"""Prints."""\n{main}  # a sum'})
    assert planned(seeds=1) == "1 stored, 0 new."
    edits = {
        "config.txt": "1",
        "main.py": main + "; 0 + 0",
        "sibling.py": "V = 1",
        "child.txt": "1",
        "run.sh": "echo 1",
    }
    for name, text in edits.items():
        before = Path(name).read_text()
        write({name: text})
        assert planned(seeds=1) == "0 stored, 1 new.", name
        write({name: before})
    for name in ("SCALE", "SHIFT", "CHILDS"):
        with monkeypatch.context() as patch:
            patch.setenv(name, "1")
            assert planned(seeds=1) == "0 stored, 1 new.", name
    assert planned(seeds=1) == "1 stored, 0 new."
    install("shiny", "V = 1", "2.0")
    write({"d/b.n": "1"})
    monkeypatch.setenv("SCALE", "1")
    assert values(seeds=2) == [3, 3]
    assert "because d/*.n has changed, shiny has changed, SCALE has changed." in capfd.readouterr().err


def test_only_the_runs_that_read_a_file_are_redone_and_a_report_needs_no_file(capfd):
    trainer("return {'v': int(Path(f'{seed}.txt').read_text())}")
    write({"0.txt": "1"})
    assert sweep().runs["status"].tolist() == ["completed", "error"]
    write({"1.txt": "2"})
    assert values() == [1, 2]
    write({"1.txt": "3"})
    assert values() == [1, 3]
    assert capfd.readouterr().err.count("1 stored, 1 new") == 2
    write({"1.txt": "2"})
    assert values() == [1, 2]
    assert "2 stored, 0 new" in capfd.readouterr().err
    Path("1.txt").unlink()
    assert sweeps.load("out").runs["v"].tolist() == [1, 2]


def test_a_file_counts_if_it_is_looked_for_or_could_be_updated_but_not_if_runs_write_it():
    trainer(
        "if not os.path.exists('logs'): os.makedirs('logs', exist_ok=True)",
        "if not Path(f'logs/{seed}').exists(): Path(f'logs/{seed}').touch()",
        "with open('count', 'r+') as count: count.write(count.read() + '1')",
        "return {'v': os.path.isfile('a') + 2 * Path('b').exists() + int(open('data', 'r+').read())}",
    )
    write({"data": "0", "count": ""})
    assert values() == [0, 0]
    assert planned() == "2 stored, 0 new."
    for name in ("a", "b"):
        write({name: ""})
        assert planned() == "0 stored, 2 new.", name
        Path(name).unlink()
    write({"data": "4", "b": ""})
    assert values() == [6, 6]
    write({"data": "8"})
    assert planned() == "0 stored, 2 new."
    write({"data": "4"})
    Path("b").unlink()
    assert planned() == "0 stored, 2 new."


NATIVE = """
import ctypes, json, pyarrow.csv
LEVELS = Path(__file__).parent / "levels"
PLOT = "plot.csv"
def read(path): ctypes.CDLL(None).open(str(path).encode(), 0)
def train(params, seed):
    globals()[params["level"]](), read(LEVELS / "walls.png"), read(f"{LEVELS}/{params['level']}/map_{seed}.bin")
    pyarrow.csv.read_csv(json.load(open("config.json"))["prices"])
    subprocess.run([sys.executable, "main.py"])
    return {"v": 1}
def easy(): read("robot.obj")
def plot(): read(PLOT)
if __name__ == "__main__": plot(), read("results.csv")
"""


def test_a_file_that_native_code_reads_counts_whatever_its_format():
    main = "import ctypes\nctypes.CDLL(None).open('data.h5'.encode(), 0)"
    write({"t.py": HEADER + NATIVE, "main.py": main, "config.json": '{"prices": "market/2020.csv"}'})
    stored = dict.fromkeys(["robot.obj", "levels/walls.png", "market/2020.csv", "data.h5"], 0)
    stored |= {"levels/easy/map_1.bin": 1, "levels/hard/map_1.bin": 2, "plot.csv": 2, "results.csv": 2}
    write(files := dict.fromkeys(stored, "a\n1\n"))
    study = {"trainer": {"function": "t.py:train", "level": "easy"}}
    assert values(**study) == [1, 1]
    for name, count in stored.items():
        write(files | {name: "a\n2\n"})
        assert planned(**study).startswith(f"{count} stored"), name


def test_a_listing_counts_though_no_file_of_it_is_read_unless_runs_add_to_it():
    trainer(
        "os.makedirs(f'logs/{len(os.listdir(\"logs\"))}')",
        "os.makedirs('videos', exist_ok=True), os.system(f'touch videos/{seed}.mp4'), glob.glob('videos/*.mp4')",
        "import tempfile",
        "with tempfile.TemporaryDirectory() as scratch: os.system(f'touch {scratch}/a'), os.listdir(scratch)",
        "found = len(os.listdir('levels')) + len(glob.glob('*.ckpt'))",
        "return {'v': found + len(list(Path('maps').rglob('*.map')))}",
    )
    write({"levels/a": "", "logs/first": "", "maps/a.map": "", "videos/old.mp4": ""})
    assert values() == [2, 2]
    write({"notes.txt": "", "levels/.a.swp": "", "logs/more": "", "levels/a": "edited"})
    assert planned() == "2 stored, 0 new."
    for name in ("levels/b", "new.ckpt", "maps/deeper/b.map"):
        write({name: ""})
        assert planned() == "0 stored, 2 new.", name
        shutil.rmtree("maps/deeper") if name.startswith("maps") else Path(name).unlink()
        assert planned() == "2 stored, 0 new.", name


def test_a_listing_counts_as_the_run_saw_it_and_the_sweeps_own_folder_is_left_out():
    count = "v = len([file for _, _, files in os.walk('.') for file in files if file.endswith('.n')])"
    trainer(count, "os.system('sh add')", "return {'v': v}")
    write({"d/a.n": "", "add": "touch d/b.n"})
    with pytest.raises(sweeps.InputError, match=r"d/\* changed while the sweep ran"):
        sweep(seeds=1)
    assert values() == [2, 2]
    assert planned() == "2 stored, 0 new."


def test_files_that_runs_write_are_not_inputs():
    trainer(
        "if not Path('cache').exists(): Path('cache').write_text('5')",
        "Path('count').write_text(Path('count').read_text() + 'x')",
        "subprocess.run(['dd', 'of=native', 'status=none'], input=str(seed), text=True)",
        "return {'v': int(Path('cache').read_text()) + int(Path('native').read_text())}",
    )
    write({"count": ""})
    assert values(seeds=3) == [5, 6, 7]
    for name in ("cache", "count", "native"):
        Path(name).unlink()
    assert planned(seeds=3) == "3 stored, 0 new."


@pytest.mark.parametrize("edited_in", [0, 2], ids=["the first run", "a later run"])
def test_an_edit_in_mid_sweep_is_never_mixed_in(edited_in):
    edit = f"if seed == {edited_in}: os.system('sh edit')"  # unseen, like an editor
    trainer("v = int(Path('config').read_text())", edit, "return {'v': v}")
    write({"config": "1", "new": "2", "edit": "[ -e new ] && mv new config"})
    with pytest.raises(sweeps.InputError, match="config changed while the sweep ran"):
        sweep(seeds=4)
    assert sweeps.load("out").runs["v"].nunique() == 1
    assert values(seeds=4) == [2] * 4
    write({"config": "1"})
    assert values(seeds=4) == [1] * 4


def test_no_value_can_be_looked_up_from_the_folder(monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    write({"key": "hunter2"})
    trainer("return {'v': len(os.environ['TOKEN'] + open('key').read())}")
    sweep()
    stored = repr([(folder := Folder(Path("out"), print)).usages(), folder.earlier_plan()])
    hashes = [hashlib.new(name, b"hunter2").hexdigest()[:8] for name in ("md5", "sha1", "sha256")]
    assert "TOKEN" in stored and not any(each in stored for each in ("hunter2", *hashes))


PLAIN = """class C:
    k = 1
def train(params, seed):
    try:
        return dict(v=max(C.k, seed), w='a')
    finally:
        pass
"""
DRESSED = '''"""A module."""
class C:
    """A class."""

    k = 1  # a comment
def train(params, seed):
    """A function."""
    try:
        return dict(
            v=max(C.k, (seed)),
            w="a",
        )
    finally:
        pass
'''


@pytest.mark.parametrize("as_object", [False, True])
def test_comments_docstrings_and_formatting_are_no_part_of_the_identity(as_object):
    def identity(text):
        write({"t.py": text})
        exec(text, names := {"__name__": "__main__"})
        return refer("trainer", names["train"] if as_object else "t.py:train", Path.cwd()).identity

    others = [PLAIN.replace(*edit) for edit in (("max", "min"), ("k = 1", "k = 1.0"), ("w=", "u="), ("'a'", "'b'"))]
    assert identity(PLAIN) == identity(DRESSED)
    assert len({identity(each) for each in (PLAIN, *others)}) == 5


def test_an_objects_identity_has_the_globals_that_it_reads_and_not_those_named_like_an_attribute():
    def identity(**variables):
        text = "from types import FunctionType\ndef train(p, s): return [p.model * k for _ in (FunctionType,)]"
        exec(text, names := {"__name__": "__main__"} | variables)
        return refer("trainer", names["train"], Path.cwd()).identity

    assert identity(k=1) == identity(k=1, model=sys.stdin) != identity(k=2)


def test_a_change_that_is_ignored_retrains_nothing_and_is_recorded(capfd):
    write({"t.py": "K = int(open('k').read())\ndef train(params, seed): return {'v': K}", "k": "1", "notes": ""})
    assert values() == [1, 1]
    write(
        {"t.py": "import time\nK = int(open('k').read())\ndef train(p, s): return {'v': K, 't': time.time()}", "k": "2"}
    )
    assert planned(ignore_changes=["t.py"]) == planned(ignore_changes=["k"]) == "0 stored, 2 new."
    assert values(seeds=3, ignore_changes=["t.py", "k", "notes"]) == [1, 1, 2]
    assert list(sweeps.load("out").design.ignored_changes) == ["t.py", "k"]
    with pytest.raises(sweeps.InputError, match=r'nothing named "t\.pi".* k, python, t\.py'):
        sweep(ignore_changes=["t.pi"])
    write({"t.py": "K = int(open('k').read())\ndef train(params, seed): return {'v': K}", "k": "1"})
    assert values(seeds=3) == [1, 1, 1], "the run of the other code no longer counts"
    assert not sweeps.load("out").design.ignored_changes


def test_a_plug_ins_libraries_count_and_its_ignored_edits_can_be_replayed(capfd):
    install("shiny", "")
    write({"c.py": "import shiny\n" + CORRIDOR})
    study = {"seeds": 2, "episodes": 20, "env": "c.py:corridor", "agent": "sarsa"}
    sweeps.run(study, "out", workers=1, figures=False)
    install("shiny", "", "2.0")
    run_id = sweeps.run(study, "out", workers=1, figures=False).runs["run_id"][0]
    assert "because shiny has changed" in capfd.readouterr().err
    write({"c.py": "import shiny\n" + CORRIDOR + "UNUSED = 1"})
    assert "matches its record" in replay("out", run_id, study=study | {"ignore_changes": ["c.py"]}).summary[0]


def test_a_built_in_that_a_run_loads_counts_by_its_revision_and_others_do_not(monkeypatch):
    trainer("from rlcore.catalogue import built_in", "return {'v': built_in('env', 'cliff-walking').actions}")
    sweep()
    monkeypatch.setattr(truck, "truck", replace(truck.truck, revision=99))
    monkeypatch.setattr(cliff_walking, "added", replace(cliff_walking.cliff_walking, revision=1), raising=False)
    assert planned() == "2 stored, 0 new."
    monkeypatch.setattr(cliff_walking, "cliff_walking", replace(cliff_walking.cliff_walking, revision=99))
    assert planned() == "0 stored, 2 new."


def test_runs_of_format_1_outlast_a_comment_and_an_ignored_edit(tmp_path):
    shutil.copytree(Path(__file__).with_name("format-1-functions"), tmp_path, dirs_exist_ok=True)
    text = Path("walk.py").read_text()
    for ending, overrides in (("", {}), ("# a comment", {}), ("UNUSED = 1", {"ignore_changes": ["walk.py"]})):
        write({"walk.py": text + ending})
        results = sweeps.run("verdict.toml", "verdict", workers=1, figures=False, overrides=overrides)
        assert len(list(Path("verdict/runs").glob("*.parquet"))) == 1
    assert list(results.design.ignored_changes) == ["walk.py"]
