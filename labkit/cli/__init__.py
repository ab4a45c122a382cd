"""The ``labkit`` command. Each subcommand imports what it needs, so ``--help`` needs no torch."""

import argparse
import io
import sys
from collections.abc import Sequence

from labkit import __version__
from labkit.cli import harness, lab, marking, models, releasing


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="labkit", description="A course lab on U-Nets and on evaluating generative models."
    )
    parser.add_argument("--version", action="version", version=f"labkit {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (lab, releasing, marking, harness, models):
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand. Bad input ends with one message and status 2, not a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it has no ∞ or ✓
            stream.reconfigure(errors="backslashreplace")
    try:
        args = _parser().parse_args(argv)
        return args.run(args) or 0
    except (OSError, ValueError, TypeError, ImportError) as error:
        print(f"labkit: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("labkit: interrupted.", file=sys.stderr)
        return 130
