"""The project's shape: the direction of imports, the size of the assets, and its environments."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import labkit
from labkit.cli import main

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "labkit"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]

GUIDE = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
PARTS, _, MARKING = GUIDE.partition("| step |")
ROW = re.compile(r"^\| `(\w+)(?:/|\.py)` \| (.*) \|$", re.MULTILINE)
MAP, STEPS = dict(ROW.findall(PARTS)), list(dict(ROW.findall(MARKING)))  # top row first
CONDA_NAMES = {
    "pytorch": "torch",
    "matplotlib-base": "matplotlib",
    "playwright-python": "playwright",
}


def imports(part):
    """The dotted names that a module or a package of labkit imports, at any depth of its code."""
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def used(part):
    """The other parts of labkit, and the outside libraries, that a part imports."""
    names = [name.split(".") for name in imports(part)]
    homes = {name: home.split(".")[0] for name, home in labkit._HOME.items()}
    inside = {homes.get(part, part) for top, *rest in names if top == "labkit" for part in rest[:1]}
    return inside - {part, "__version__"}, {name[0] for name in names} - sys.stdlib_module_names - {
        "labkit"
    }


def ranges(lines):
    requirements = map(Requirement, lines)
    return {canonicalize_name(needed.name): needed.specifier for needed in requirements}


def declared():
    """What `make` asks pip for."""
    extras = [PROJECT["optional-dependencies"][extra] for extra in ("lab", "book", "test")]
    return ranges(sum(extras, PROJECT["dependencies"]))


def pinned():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    return {canonicalize_name(name): pin for name, pin in (line.split("==") for line in lines)}


def test_the_map_lists_every_part():
    assert {path.stem for path in PACKAGE.glob("[a-z]*")} - {"py"} == set(MAP)


@pytest.mark.parametrize("part", MAP)
def test_a_part_imports_what_the_map_allows(part):
    inside, outside = used(part)
    assert inside <= set(list(MAP)[list(MAP).index(part) + 1 :])
    if allowed := re.findall(r"`(\w+)`", MAP[part].partition("imports only")[2]):
        assert inside | outside == set(allowed)


@pytest.mark.parametrize("step", STEPS)
def test_a_submission_passes_through_marking_in_one_direction(step):
    later = tuple(f"labkit.marking.{name}." for name in STEPS[STEPS.index(step) + 1 :])
    assert [name for name in imports(f"marking/{step}") if name.startswith(later)] == []


def test_figures_train_no_model():
    trainers = re.compile(r"labkit\..*\b(train_\w+|fit|optimisers)$")
    assert list(filter(trainers.match, imports("figures"))) == []


def test_assets_stay_under_the_maps_limit():
    megabytes = int(re.search(r"under (\d+) MB", MAP["assets"])[1])
    files = [path for path in (PACKAGE / "assets").rglob("*") if path.suffix != ".pyc"]
    assert sum(path.stat().st_size for path in files) < megabytes * 10**6


def test_constraints_pin_every_requirement_within_its_range():
    pins = pinned()
    assert declared().keys() <= pins.keys()
    assert [name for name, span in declared().items() if pins[name] not in span] == []
    assert [pin for pin in pins.values() if not re.fullmatch(r"[\d.]+(post\d+)?", pin)] == []


def test_conda_gets_the_same_environment():
    *conda, section = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    *from_pypi, itself = section["pip"]
    assert itself == "-e ."
    listed = {CONDA_NAMES.get(name, name): span for name, span in ranges(conda + from_pypi).items()}
    assert listed == declared() | ranges(["python==3.11.*", "pip", f"torch=={pinned()['torch']}"])


def test_the_citation_file_names_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert citation["version"] == labkit.__version__


def test_the_command_prints_this_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"labkit {labkit.__version__}\n"
