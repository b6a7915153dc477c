import re
import shlex
from pathlib import Path

import sweeps
from tests.sweeps.support import assert_same_record, rlsweep

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()


def test_the_tutorial_leads_to_a_report_on_both_backends(tmp_path):
    for name, text in re.findall(r"Save this as `(.*?)`:\s+```\w+\n(.*?)```", TUTORIAL, re.S):
        (tmp_path / name).write_text(text)
    for command in re.findall(r"```sh\nrlsweep (.*)\n```", TUTORIAL):
        rlsweep(*shlex.split(command), cwd=tmp_path)
    local, ray = tmp_path / "results" / "corridor", tmp_path / "results" / "on-ray"
    assert (local / "report" / "index.html").exists() and (ray / "report" / "index.html").exists()
    assert_same_record(local, ray)
    assert {"inside", "outside"} <= set(sweeps.load(local).cells["verdict"])
