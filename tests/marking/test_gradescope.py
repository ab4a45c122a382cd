import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from labkit.cli import main

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("bash"), reason="the scripts are for Ubuntu"
)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "autograder.zip"
    assert main(["gradescope", "-o", str(path), "--notebook", "01"]) == 0
    zipfile.ZipFile(path).extractall(path.with_name("source"))
    return path


def run(bundle, root, python):
    """Run the bundle's script, with a shell command in place of what ``setup.sh`` installs."""
    (root / "source").symlink_to(bundle.with_name("source"))
    (root / "venv/bin").mkdir(parents=True)
    (root / "venv/bin/python").write_text(f"#!/bin/sh\n{python}\n")
    (root / "venv/bin/python").chmod(0o700)
    environment = {"AUTOGRADER": str(root), "PATH": "/usr/bin:/bin", "TMPDIR": str(root)}
    subprocess.run(["bash", root / "source/run_autograder"], env=environment)
    return json.loads((root / "results/results.json").read_text())


def test_the_zip_has_runnable_scripts_and_this_machines_versions(bundle):
    import torch

    archive = zipfile.ZipFile(bundle)
    for name in ("setup.sh", "run_autograder"):
        assert archive.getinfo(name).external_attr >> 16 & 0o111
        assert subprocess.run(["bash", "-n"], input=archive.read(name)).returncode == 0
    pins = archive.read("requirements.txt").decode().split()
    assert f"torch=={torch.__version__.partition('+')[0]}" in pins
    assert not [name for name in archive.namelist() if ".pyc" in name]


@pytest.mark.parametrize("installer", ["apt-get", "dnf"])
def test_setup_installs_pip_where_the_image_has_none(bundle, tmp_path, installer):
    (tmp_path / "source").symlink_to(bundle.with_name("source"))
    programs = {
        installer: 'case "$*" in "install -y python3-pip") : > pip;; esac',
        "python3": 'test -e pip && echo "$*" >> pip',
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o700)
    environment = {"AUTOGRADER": str(tmp_path), "PATH": str(tmp_path)}  # no real installer
    subprocess.run([shutil.which("bash"), tmp_path / "source/setup.sh"], env=environment)
    assert (tmp_path / "pip").read_text() == "-m pip install --target tools uv\n"


@pytest.mark.parametrize(
    ("ending", "cause"), [("exit 2", "refused"), ("kill -9 $$", "did not finish")]
)
def test_there_is_a_result_when_the_marker_dies(bundle, tmp_path, ending, cause):
    results = run(bundle, tmp_path, ending)
    assert results["score"] == 0 and cause in results["output"]


@pytest.mark.slow
def test_the_bundle_marks_a_notebook(bundle, tmp_path, checkout):
    (tmp_path / "submission").mkdir()
    shutil.copy(checkout / "notebooks/solved/01_lecture_U0T4.ipynb", tmp_path / "submission")
    results = run(bundle, tmp_path, f'PYTHONPATH=source exec "{sys.executable}" "$@"')
    assert [(test["score"], test["max_score"]) for test in results["tests"]] == [(1, 1)]


@pytest.mark.parametrize("options", [["-o", "a.py"], ["-o", "a.zip", "--notebook", "99"]])
def test_a_bad_call_writes_nothing(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    assert main(["gradescope", *options]) == 2 and not list(tmp_path.iterdir())
