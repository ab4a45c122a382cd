"""``labkit lab``: JupyterLab on a student's own notebooks."""

import argparse
import json
import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

from labkit.cli.releasing import add_course_option

# nbgrader's Validate button says "Success" for work that would not earn full marks.
_PARTS = ["formgrader", "validate_assignment", "assignment_list", "course_list"]
WITHOUT_NBGRADER = {
    "labconfig/page_config.json": {"disabledExtensions": {"@jupyter/nbgrader": True}},
    "jupyter_server_config.d/nbgrader.json": {
        "ServerApp": {
            "jpserver_extensions": {f"nbgrader.server_extensions.{part}": False for part in _PARTS}
        }
    },
}


def _lab(args: argparse.Namespace) -> None:
    from labkit.course.release import start

    if find_spec("jupyterlab") is None:
        raise ImportError('JupyterLab is not installed. Run: pip install "jupyterlab<5"')
    folder = args.folder.expanduser()
    late = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    add_course_option(late)  # after DIR, it lands among JupyterLab's options
    args, options = late.parse_known_args(args.options, args)
    start(folder, args.course)
    with tempfile.TemporaryDirectory() as settings:  # for this run only: an instructor keeps theirs
        for name, content in WITHOUT_NBGRADER.items():
            Path(settings, name).parent.mkdir()
            Path(settings, name).write_text(json.dumps(content))
        paths = filter(None, [settings, os.environ.get("JUPYTER_CONFIG_PATH")])
        os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(paths)
        from jupyterlab.labapp import LabApp

        # In this process, so that whatever stops labkit stops the server.
        LabApp.launch_instance([str(folder.resolve()), *options])


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add this module's subcommand to the parser."""
    lab = commands.add_parser("lab", help="write the student notebooks, and open JupyterLab")
    add = lab.add_argument
    add("folder", type=Path, nargs="?", default="my-lab", metavar="DIR", help="default: my-lab")
    add("options", nargs=argparse.REMAINDER, help="after DIR, options for JupyterLab")
    add_course_option(lab)
    lab.set_defaults(run=_lab)
