"""An autograder for Gradescope: the two scripts in this folder, with labkit and its settings."""

import io
import re
import shlex
import sys
import tomllib
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from labkit.course.courses import load_course
from labkit.files import write_atomically

# Of Gradescope's 768 MB, this much is left for the student's code when labkit has loaded.
MEMORY_MB = 200
SECONDS = 570  # just under Gradescope's 10 minutes, after which it would show no result

_HERE = Path(__file__).parent
_PACKAGE = _HERE.parents[1]


def build_autograder(
    output: Path,
    *,
    notebook: str | None = None,
    partial: bool = False,
    any_release: bool = False,
    course: Path | None = None,
    memory: int = MEMORY_MB,
) -> None:
    """Write the zip that Gradescope takes. The keywords are the options of ``labkit grade``."""
    if output.suffix.lower() != ".zip" or output.is_dir():
        raise ValueError(f"-o must name a .zip file; got {output}.")
    if not 200 <= memory <= 10**6:
        raise ValueError("Pass a --memory from 200 to 1000000 MB.")
    options = ["--memory", str(memory)]
    options += ["--partial"] if partial else []
    options += ["--any-release"] if any_release else []
    loaded = load_course(course)
    options += ["--notebook", loaded.named(notebook).name] if notebook else []
    files = {name: (_HERE / name).read_bytes() for name in ("setup.sh", "run_autograder")}
    files = {name: data.replace(b"\r\n", b"\n") for name, data in files.items()}  # git on Windows
    files |= _under(_PACKAGE, "labkit", "**/*")
    options += ["--course", "source/course"]
    for pattern in ("*.py", "solved/*.ipynb", "student/**/*", "earlier/*.json"):
        files |= _under(loaded.folder, "course", pattern)
    files["requirements.txt"] = "".join(_pins()).encode()
    files["settings.sh"] = (
        f"PYTHON_VERSION={sys.version_info.major}.{sys.version_info.minor}\n"
        f"SECONDS_ALLOWED={SECONDS}\nOPTIONS=({shlex.join(options)})\n"
    ).encode()
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # Unix, or the modes would be ignored
            member.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    write_atomically(output, data.getvalue())


def _under(folder: Path, name: str, pattern: str) -> dict[str, bytes]:
    """The files in ``folder`` that match, less hidden ones and caches, by their path in the zip."""
    paths = (path.relative_to(folder) for path in sorted(folder.glob(pattern)) if path.is_file())
    return {
        f"{name}/{path.as_posix()}": (folder / path).read_bytes()
        for path in paths
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }


def _pins() -> Iterator[str]:
    """labkit's dependencies at the versions installed here, so that the marks are the same."""
    if (project := _PACKAGE.with_name("pyproject.toml")).exists():  # newer than what pip recorded
        needed = tomllib.loads(project.read_text("utf-8"))["project"]["dependencies"]
    else:
        needed = metadata.requires("labkit") or []
    for line in (line for line in needed if "extra ==" not in line):
        name = re.split(r"[^\w.-]", line)[0]
        try:
            yield f"{name}=={metadata.version(name).partition('+')[0]}\n"
        except metadata.PackageNotFoundError:  # only Linux needs it, and this is not Linux
            yield f"{line}\n"
