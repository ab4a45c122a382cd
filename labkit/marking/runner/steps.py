"""How a worker tells the server what it is running, and what it has found."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any


class Steps:
    """Each step has a key and its own time limit. The server blames it if the worker ends.

    Attributes:
        stopped: The steps that ended an earlier worker, each with its status, such as
            ``time limit``. They must not be run again.
    """

    def __init__(self, pipe: Connection, stopped: dict[str, str]) -> None:
        self.stopped, self._pipe = stopped, pipe
        self._process, self._key = os.getpid(), ""

    def send(self, *message: Any) -> None:
        if os.getpid() != self._process:  # a copy that the student's code forked
            os._exit(0)
        self._pipe.send_bytes(json.dumps(message).encode())

    def send_last(self, *message: Any) -> None:
        """Send, and wait to be killed: the server finds child processes through this one."""
        self.send(*message)
        threading.Event().wait()

    @contextmanager
    def step(self, key: str) -> Iterator[None]:
        """Run the block as one step, and then go on with the step around it."""
        outer, self._key = self._key, key
        self.send("step", key)
        try:
            yield
        finally:
            self._key = outer
            self.send("step", outer)
