"""Numbers, arrays, tensors and observations as JSON, exactly and without pickle."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from labkit.checks.observing.observation import Observation
from labkit.checks.observing.student_code import Crash


def _refuse(value: Any) -> Any:
    raise TypeError(
        f"a {type(value).__name__} cannot be recorded. Use arrays, tensors, numbers, strings, "
        "None, functions or networks, or lists and tuples of those."
    )


def encode(value: Any, other: Callable[[Any], Any] = _refuse) -> Any:
    """Return ``value`` in a form that JSON can hold. ``other`` encodes what is not plain data."""
    if isinstance(value, torch.Tensor):
        kind = "parameter" if isinstance(value, torch.nn.Parameter) else "tensor"
        return encode(value.numpy(force=True)) | {"type": kind}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        return {
            "type": "array" if isinstance(value, np.ndarray) else "scalar",
            "dtype": value.dtype.str,
            "shape": list(value.shape),
            "base64": b64encode(value.tobytes()).decode(),
        }
    if isinstance(value, tuple | dict):
        kind, items = ("tuple", value) if isinstance(value, tuple) else ("dict", value.items())
        return {"type": kind, "items": encode(list(items), other)}
    if isinstance(value, list):
        return [encode(item, other) for item in value]
    return value if isinstance(value, int | float | str | None) else other(value)


def decode(data: Any, other: Callable[[Any], Any] = _refuse) -> Any:
    """Return the value that :func:`encode` was given. Without ``other``, this runs no code."""
    if isinstance(data, list):
        return [decode(item, other) for item in data]
    if not isinstance(data, dict):
        return data
    if data["type"] in ("tuple", "dict"):
        return (tuple if data["type"] == "tuple" else dict)(decode(data["items"], other))
    if "base64" not in data:
        return other(data)
    array = np.frombuffer(b64decode(data["base64"]), data["dtype"]).reshape(data["shape"]).copy()
    if data["type"] in ("tensor", "parameter"):
        tensor = torch.from_numpy(array)
        return tensor if data["type"] == "tensor" else torch.nn.Parameter(tensor)
    return array[()] if data["type"] == "scalar" else array


def encode_observation(seen: Observation) -> dict[str, Any]:
    """Return an observation as JSON can hold it."""
    return {name: encode(value) for name, value in vars(seen).items()}


def decode_observation(data: dict[str, Any]) -> Observation:
    """Return the observation that :func:`encode_observation` was given."""
    seen = Observation(**{name: decode(value) for name, value in data.items()})
    seen.crash = Crash(*seen.crash) if seen.crash else None
    return seen
