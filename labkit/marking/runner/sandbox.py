"""Isolating students' code on Linux: Landlock guards files, and a seccomp filter stops sockets.

Landlock alone would do on the newest kernels. On older ones it lets UDP and local sockets through,
and on none does it guard a file's permissions, so the filter covers those.
"""

import ctypes
import errno
import os
import socket
import struct
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

PACKAGE = Path(__file__).parents[2]

_SYSTEM = """/usr /bin /sbin /lib /lib32 /lib64 /nix/store /etc/ld.so.cache /etc/alternatives
/etc/fonts /etc/passwd /etc/localtime /sys/devices/system/cpu /proc/cpuinfo /dev/urandom"""
_REFUSED_CALLS = "socket io_uring_setup truncate openat2 keyctl shmat"
# These do nothing and report success, since copying a file makes them.
_IGNORED_CALLS = """chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes
futimesat utimensat setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"""
# From <seccomp.h> and <linux/capability.h>.
_ALLOW, _RETURN_ERROR, _MASKED_EQUAL = 0x7FFF0000, 0x50000, 7
_CAPABILITY_VERSION, _IGNORE_FILE_MODES = 0x20080522, 1 << 1


def why_not_isolated() -> str | None:
    """Say why students' code cannot be isolated on this machine, or return None if it can."""
    if sys.platform != "linux":
        return "this is not Linux"
    try:
        import landlockpy

        ctypes.CDLL("libseccomp.so.2")
        return None if landlockpy.supported() else "this kernel has no Landlock"
    except (ImportError, OSError) as error:
        return f"Landlock or libseccomp cannot be used ({error})"


def isolation(trusted: bool) -> str:
    """Return a line that says how students' code will run, or refuse to run it."""
    if not (reason := why_not_isolated()):
        return "Isolated with Landlock: no network, and none of your files."
    if trusted:
        return f"Not isolated: {reason}. Students' code runs with your permissions."
    raise PermissionError(
        f"Nothing was run, because students' code cannot be isolated: {reason}. Mark on Linux "
        "5.13 or later, with Landlock enabled and libseccomp installed (a virtual machine will "
        "do), or use `labkit gradescope`. To run the code with your own permissions, so that it "
        "can read and change the marks and all your files, pass --trust-submissions."
    )


def libraries() -> list[Path]:
    """Return the folders on ``sys.path``, except the script's and the working folder."""
    folders = [Path(entry).absolute() for entry in sys.path[0 if sys.flags.safe_path else 1 :]]
    return [folder for folder in folders if folder != Path.cwd()]


def readable_paths(private: Sequence[Path]) -> list[str]:
    """Return what students' code may read: the system, Python and labkit, less ``private``."""
    hidden = {Path.home(), Path(tempfile.gettempdir()), *private}
    if (PACKAGE.parent / "pyproject.toml").exists():  # a checkout, with the solved notebooks
        hidden.add(PACKAGE.parent)
    hidden = {path.resolve() for path in hidden}
    shown: list[str | Path] = [*_SYSTEM.split(), sys.prefix, sys.base_prefix, *libraries(), PACKAGE]
    return [str(part) for path in shown for part in _without(Path(path).resolve(), hidden)]


def _without(path: Path, hidden: set[Path]) -> Iterator[Path]:
    """Landlock can only allow, so a folder that holds a hidden path is allowed piece by piece."""
    if path in hidden or path.is_symlink() or not os.access(path, os.R_OK):
        return
    if any(other.is_relative_to(path) for other in hidden):
        for child in path.iterdir():
            yield from _without(child, hidden)
    else:
        yield path


def confine(readable: Sequence[str], scratch: str) -> None:
    """From now on, this process and its children read ``readable`` and write only ``scratch``."""
    from landlockpy import AccessFS, Ruleset, Scope

    file = AccessFS.READ_FILE | AccessFS.EXECUTE
    with Ruleset(scoped=Scope.SIGNAL) as rules:
        for path in filter(os.path.exists, readable):
            rules.allow_path(path, file | AccessFS.READ_DIR if os.path.isdir(path) else file)
        rules.allow_path(os.devnull, file | AccessFS.WRITE_FILE)
        rules.allow_path(scratch, rules.handled_fs)
        rules.restrict()
    _filter_system_calls()
    if os.geteuid() == 0:  # give up root's powers, but go on reading another user's packages
        header = struct.pack("Ii", _CAPABILITY_VERSION, 0)
        kept = struct.pack("6I", _IGNORE_FILE_MODES, _IGNORE_FILE_MODES, 0, 0, 0, 0)
        ctypes.CDLL(None).capset(header, kept)


def _filter_system_calls() -> None:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def answer(name: str, error: int, where: tuple[int, int, int] | None = None) -> None:
        """Make a call return ``error``; with ``where``, only if ``argument & mask == value``."""
        test = struct.pack("IIQQ", where[0], _MASKED_EQUAL, *where[1:]) if where else None
        number = library.seccomp_syscall_resolve_name(name.encode())
        library.seccomp_rule_add_array(rules, _RETURN_ERROR | error, number, bool(where), test)

    for name in _REFUSED_CALLS.split():
        answer(name, errno.EACCES)
    for name in _IGNORED_CALLS.split():
        answer(name, 0)
    # asyncio needs a pair of stream sockets. One of a datagram pair could send to any address.
    answer("socketpair", errno.EACCES, (1, socket.SOCK_DGRAM, socket.SOCK_DGRAM))
    # Before Linux 6.2, Landlock lets a file be emptied as it is opened for reading.
    for name, flags in (("open", 1), ("openat", 2)):
        answer(name, errno.EACCES, (flags, os.O_TRUNC | os.O_ACCMODE, os.O_TRUNC))
    if library.seccomp_load(rules):
        raise OSError("The kernel refused the seccomp filter.")
