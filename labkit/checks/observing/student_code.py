"""Call a student's code, and point at the line where it goes wrong."""

import dis
import linecache
import os
import random
import re
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from copy import deepcopy
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

LIBRARIES = (
    sysconfig.get_path("stdlib"),
    *(
        f"{Path(file).parent}{os.sep}"
        for file in (np.__file__, torch.__file__, Path(__file__).parents[1])
    ),
    "<frozen",
    "<labkit",  # a mistake's edited source, or code from a .checks.json file
)


class Crash(NamedTuple):
    """An exception, as plain data.

    Attributes:
        summary: Its type and message.
        evidence: The student's lines, the summary, and the shapes there.
        deliberate: Whether a ``raise`` or ``assert`` of the student's own raised it.
        refusal: Whether it is one of the kinds with which a function may refuse a bad input.
    """

    summary: str
    evidence: str
    deliberate: bool
    refusal: bool

    @property
    def unwritten(self) -> bool:
        """Whether it is the stub's ``raise NotImplementedError``."""
        return self.deliberate and self.summary.startswith("NotImplementedError")


def as_crash(error: BaseException) -> Crash:
    """Describe an exception that has been caught."""
    summary = f"{type(error).__name__}: {str(error).strip()[:300]}".removesuffix(": ")
    frames = list(traceback.walk_tb(error.__traceback__))
    last = frames[-1][0]
    if summary.endswith("num_channels must be divisible by num_groups"):  # torch omits the sizes
        summary = re.sub(r"num_\w+", lambda n: f"{n[0]} ({last.f_locals.get(n[0])})", summary)
    operation = dis.opname[last.f_code.co_code[last.f_lasti]]
    deliberate = is_students(last.f_code) and operation == "RAISE_VARARGS"
    own = [(frame, number) for frame, number in frames if is_students(frame.f_code)]
    lines = list(dict.fromkeys(_quote(*place) for place in own))
    shapes = _shapes(*own[-1]) if own and not deliberate else []
    refusal = isinstance(error, ValueError | TypeError | AssertionError)
    return Crash(summary, "\n".join([*lines[-2:], summary, *shapes]), deliberate, refusal)


def crashes(function: Callable[..., Any], args: Sequence[Any]) -> Crash | None:
    """Return what ``function`` raises for a copy of ``args``, if anything."""
    try:
        function(*copied(args))
    except (Exception, SystemExit) as error:
        return as_crash(error)
    return None


def seed_all(seed: int) -> None:
    """Seed the global generators of Python, NumPy and torch."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed GPUs too


class AlignedDraws(TorchFunctionMode):
    """Give the n-th draw of each kind a seed of its own, so the order of the kinds is free."""

    KINDS = [
        {"rand", "rand_like", "uniform_"},
        {"randn", "randn_like", "normal", "normal_"},
        {"randint", "randint_like", "random_"},
        {"bernoulli", "bernoulli_"},
        {"multinomial"},
        {"randperm"},
    ]

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.latest = seed
        self.seeds = [1000 * (len(self.KINDS) * seed + kind) for kind in range(len(self.KINDS))]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for kind, names in enumerate(self.KINDS):
            # An answer that sets a seed of its own keeps it, and so draws the wrong numbers.
            if getattr(func, "__name__", "") in names and torch.initial_seed() == self.latest:
                self.latest = self.seeds[kind] = self.seeds[kind] + 1
                torch.default_generator.manual_seed(self.latest)
        return func(*args, **kwargs or {})


@contextmanager
def isolated() -> Iterator[None]:
    """Hide warnings, and use float32 and gradients. Restore those and the generators after."""
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002
    dtype = torch.get_default_dtype()
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
            torch.inference_mode(False),
            torch.enable_grad(),
        ):
            torch.set_default_dtype(torch.float32)
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
        torch.set_rng_state(states[2])
        torch.set_default_dtype(dtype)


@contextmanager
def silenced() -> Iterator[None]:
    """Drop whatever is printed."""
    with (
        open(os.devnull, "w", encoding="utf-8", errors="replace") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
    ):
        yield


@contextmanager
def bound(scope: dict[str, Any], name: str, value: Any) -> Iterator[None]:
    """Give one of a notebook's variables another value for a while, even if it has none."""
    before = {name: scope[name]} if name in scope else {}
    scope[name] = value
    try:
        yield
    finally:
        scope.pop(name, None)
        scope.update(before)


def locate(
    function: Callable[..., Any], args: Sequence[Any], spoilt: Callable[[Any, Any], bool]
) -> str:
    """Quote the student's first line after which ``spoilt(args, locals)`` holds, or the last."""
    given, lines, found = copied(args), [""], False

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal found
        if found or not is_students(frame.f_code):
            return None
        found = spoilt(given, list(frame.f_locals.values()))
        if not found and event != "call":
            lines[0] = _quote(frame, frame.f_lineno)
        return trace

    with traced(trace), suppress(Exception, SystemExit):
        function(*given)
    return lines[0]


@contextmanager
def watching(codes: Sequence[CodeType]) -> Iterator[list[CodeType]]:
    """Yield a list. Any of ``codes`` that runs in this block is appended to it."""
    ran: list[CodeType] = []
    watched = set(map(id, codes))  # by identity: a retyped copy of a function compares equal

    def trace(frame: FrameType, *_: Any) -> None:
        if id(frame.f_code) in watched:
            ran.append(frame.f_code)

    with traced(trace):
        yield ran


@contextmanager
def traced(trace: Any) -> Iterator[None]:
    """Run this block under ``sys.settrace(trace)``."""
    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(previous)


def is_students(code: CodeType) -> bool:
    """Whether ``code`` is from a notebook or a script, and not from a library."""
    file = code.co_filename
    return not file.startswith(LIBRARIES) and "site-packages" not in file


def _quote(frame: FrameType, number: int) -> str:
    source = linecache.getline(frame.f_code.co_filename, number).strip()
    return f"line {number}, in {frame.f_code.co_qualname}: {source}".removesuffix(": ")


def _shapes(frame: FrameType, number: int) -> list[str]:
    """Describe the shapes of the arrays named in a line of code, if there are any."""
    words = re.findall(r"\w+", linecache.getline(frame.f_code.co_filename, number))
    values = {word: frame.f_locals.get(word) for word in words}
    shapes = [
        f"{k} is {tuple(v.shape)}" for k, v in values.items() if isinstance(v, Tensor | np.ndarray)
    ]
    return [f"shapes there: {', '.join(shapes)}"] if shapes else []


def copied(value: Any) -> Any:
    """Copy the arrays, tensors, networks, lists and tuples in ``value``."""
    if type(value) in (list, tuple):
        return type(value)(map(copied, value))
    if isinstance(value, Tensor):
        return value.clone()
    if isinstance(value, nn.Module):
        return deepcopy(value)
    return value.copy() if isinstance(value, np.ndarray) else value


def differ(a: Any, b: Any) -> bool:
    """Whether ``a``, which began as a copy of ``b``, has changed."""
    if type(b) in (list, tuple):
        return type(a) is not type(b) or len(a) != len(b) or any(map(differ, a, b))
    if isinstance(b, Tensor | np.ndarray):
        alike = isinstance(a, type(b)) or isinstance(b, type(a))  # a Parameter's clone is a Tensor
        return not alike or a.shape != b.shape or bool(((a != b) & (b == b)).any())  # NaN != NaN
    return a is not b and not isinstance(b, nn.Module)
