"""How a Python workload takes its orders and gives its account. The protocol crate defines both."""

from __future__ import annotations

import json
import mmap
import os
import signal
import sys
import threading
import time
from typing import Any

WARM_UP, SPIN, EXIT = 1, 2, 4


def duration(nanoseconds: int) -> dict[str, int]:
    seconds, rest = divmod(max(nanoseconds, 0), 10**9)
    return {"secs": seconds, "nanos": rest}


def nanoseconds_of(length: dict[str, int]) -> int:
    return length["secs"] * 10**9 + length["nanos"]


def take_marker_as_name() -> None:
    """Gives this thread the script's name, which has the marker. A backend that keeps no pid finds the run by that."""
    with open("/proc/thread-self/comm", "w") as name:
        name.write(os.path.splitext(os.path.basename(sys.argv[0]))[0])


class Journal:
    """Each entry is one write, so the entries of several processes do not mix."""

    def __init__(self, path: str) -> None:
        self.descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)

    def append(self, event: object) -> None:
        os.write(self.descriptor, json.dumps(event).encode() + b"\n")


class Stage:
    """The cue and the journal of one process of a workload with known stacks."""

    def __init__(self, job: dict[str, Any]) -> None:
        # It ends by itself, in case it keeps the harness from running.
        signal.alarm(min(job["lifetime"]["secs"] + 1, 2**31 - 1))
        take_marker_as_name()
        self.journal = Journal(job["journal"])
        with open(job["cue"], "rb") as file:
            self.cue = mmap.mmap(file.fileno(), 1, access=mmap.ACCESS_READ)

    def wait_for(self, cue: int) -> None:
        while self.cue[0] < cue:
            time.sleep(0.01)

    def say_ready(self) -> None:
        self.journal.append({"Ready": {"pid": os.getpid()}})

    def say_entered(self) -> None:
        # Python and PyTorch give new threads and workers names of their own.
        take_marker_as_name()
        self.journal.append({"Entered": {"pid": os.getpid(), "tid": threading.get_native_id(), "root": None}})

    def say_left(self, cpu_ns: int, leaf_calls: list[int]) -> None:
        self.journal.append({"Left": {"cpu": duration(cpu_ns), "leaf_calls": leaf_calls}})

    def rest(self) -> None:
        self.journal.append("Resting")
        self.wait_for(EXIT)
