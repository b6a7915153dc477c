"""The manual's studies are valid, its commands exist, its links lead somewhere, and it names every parameter."""

import inspect
import pkgutil
import re
import shlex
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
import typer

import rlcore.deep
import sweeps
from rlcore import maths
from rlcore.catalogue import BUILT_INS, built_in
from rlcore.deep import distributions
from sweeps.cli.app import app
from sweeps.replay.replaying import Replay, replay
from sweeps.study import document
from sweeps.study.fields import fields_of
from sweeps.study.resolve import load_study

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
API = PAGES[ROOT / "docs/api.md"]


def blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


def test_studies_of_built_ins_are_valid():
    """Those that name the reader's own code are run by the tests of their pages."""
    studies = [block for block in blocks("toml") if re.search(r"^seeds\b", block, re.MULTILINE) and ".py:" not in block]
    assert studies and all(load_study(tomllib.loads(study)).most_runs for study in studies)


def test_commands_parse_and_their_bundled_studies_accept_their_options():
    lines = [
        line
        for block in blocks(r"\w*")
        for line in re.findall(r"^(?:\$ )?rlsweep (.*)", block.replace("\\\n", " "), re.M)
    ]
    commands = typer.main.get_command(app).commands
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        given = commands[name].make_context(name, arguments).params
        if name in ("run", "plan") and not given["study"].endswith(".toml") and given["study"].islower():
            load_study(given["study"], dict(map(document.parse_override, given["overrides"] or ())))
    assert len(lines) > 10


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", PAGES[page]):
        file, _, anchor = target.partition("#")
        path = (page.parent / file).resolve() if file else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[path], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings], target


def test_every_parameter_of_every_built_in_is_documented():
    manual = "".join(PAGES.values())
    names = {
        key for role, names in BUILT_INS.items() for name in names for key in fields_of(built_in(role, name).params)
    }
    assert [name for name in sorted(names) if f"`{name}`" not in manual] == []


def test_the_readme_shows_the_bundled_study_that_it_runs():
    shown, bundled = load_study(tomllib.loads(blocks("toml")[0])), load_study("ppo-cart-pole")
    assert shown.document() == bundled.document()


def call(name, function):
    """Returns the signature as the reference writes it, without annotations."""
    signature = inspect.signature(function)
    plain = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return f"{name}{inspect.Signature(plain)}".replace("'", '"')


def test_the_reference_has_every_public_name_and_signature():
    public = [(name, getattr(package, name)) for package in (sweeps, rlcore) for name in package.__all__]
    deep = [import_module(f"rlcore.deep.{each.name}") for each in pkgutil.iter_modules(rlcore.deep.__path__)]
    behind_distribution = (*distributions.CATEGORICAL, *distributions.GAUSSIAN)
    for module in (maths, *deep):
        own = inspect.getmembers(module, lambda value, module=module: inspect.getmodule(value) is module)
        public += [(name, value) for name, value in own if name[0] != "_" and value not in behind_distribution]
    text, missing = " ".join(API.split()), []
    for name, value in [*public, ("replay", replay)]:
        has_arguments = inspect.isfunction(value) or f"`{name}(" in text
        if (wanted := call(name, value) if has_arguments else f"`{name}`") not in text:
            missing.append(wanted)
    assert missing == []


@pytest.mark.parametrize(
    ("heading", "kind"),
    [(kind.__name__, kind) for kind in (sweeps.Results, sweeps.Run, rlcore.Environment, rlcore.Agent, rlcore.World)]
    + [("replay", Replay), ("distributions", distributions.Distribution)],
)
def test_the_reference_lists_exactly_the_members_of_a_class(heading, kind):
    section = API.split(f"\n### `{heading}`\n")[1].split("\n#")[0]
    listed = re.findall(r"`((\w+).*?)`", " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE)))
    members = {name: vars(kind).get(name) for name in (*kind.__annotations__, *vars(kind)) if name[0] != "_"}
    assert {name for _, name in listed} == set(members)
    methods = {
        call(name, value) for name, value in members.items() if name not in kind.__annotations__ and callable(value)
    }
    assert methods <= {whole for whole, _ in listed}


def test_the_references_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = re.search(r"```python\n(.*?)```", API, re.DOTALL)[1]
    exec(
        example.replace('"results/rates"', '"results/rates", figures=False, workers=1'),
        names := {"__name__": "__main__"},
    )
    assert list(names["results"].cells["verdict"]) == ["inside", "outside"]
