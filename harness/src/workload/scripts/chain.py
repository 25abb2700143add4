"""Spins in a known chain of Python calls. The harness puts a fresh marker in each known function's name."""

from __future__ import annotations

import json
import multiprocessing
import sys
import threading
import time
from typing import Any

from selftest_stage import SPIN, WARM_UP, Stage

DEEP_FRAMES = 200
CALLBACKS = 40
THREADS = 8
# The leaves have the same body, so their calls are their true shares: 60%, 30% and 10%.
TURNS = 5003
TENTHS = (0, 0, 0, 0, 0, 0, 1, 1, 1, 2)


class Spin:
    """One thread's turn in the chain, which lasts until the next cue."""

    def __init__(self, stage: Stage, during: int, shape: str) -> None:
        self.cue = stage.cue
        self.during = during
        self.shape = shape
        self.calls = [0, 0, 0]


def selftest_MARKMARK_major() -> None:
    left = TURNS
    while left:
        left -= 1


def selftest_MARKMARK_middle() -> None:
    left = TURNS
    while left:
        left -= 1


def selftest_MARKMARK_minor() -> None:
    left = TURNS
    while left:
        left -= 1


def selftest_MARKMARK_warm() -> None:
    left = TURNS
    while left:
        left -= 1


def selftest_MARKMARK_inner(spin: Spin) -> None:
    leaves = [selftest_MARKMARK_major, selftest_MARKMARK_middle, selftest_MARKMARK_minor]
    if spin.during == WARM_UP:
        leaves = [selftest_MARKMARK_warm] * 3
    # Leaves are drawn at random, so that no sampling period can fall in step with them. The generator is written
    # out here, since a call of `random` would be a frame that is not known.
    dice = id(spin)
    while spin.cue[0] == spin.during:
        dice = (dice * 6364136223846793005 + 1) % 2**64
        drawn = TENTHS[(dice >> 33) % 10]
        leaves[drawn]()
        spin.calls[drawn] += 1


def selftest_MARKMARK_deep(spin: Spin, frames: int) -> None:
    if frames > 1:
        selftest_MARKMARK_deep(spin, frames - 1)
    else:
        selftest_MARKMARK_inner(spin)


def selftest_MARKMARK_callback(spin: Spin, frames: int) -> int:
    if frames > 1:
        # Both sum and map are written in C, so each call enters the interpreter anew.
        return sum(map(selftest_MARKMARK_callback, [spin], [frames - 1]))
    selftest_MARKMARK_inner(spin)
    return 0


def selftest_MARKMARK_outer(spin: Spin) -> None:
    if spin.shape == "deep":
        selftest_MARKMARK_deep(spin, DEEP_FRAMES)
    elif spin.shape == "callbacks":
        selftest_MARKMARK_callback(spin, CALLBACKS)
    else:
        selftest_MARKMARK_inner(spin)


def selftest_MARKMARK_root(spin: Spin) -> None:
    selftest_MARKMARK_outer(spin)


def measure(stage: Stage, shape: str) -> None:
    stage.say_entered()
    spin = Spin(stage, SPIN, shape)
    began = time.thread_time_ns()
    selftest_MARKMARK_root(spin)
    stage.say_left(time.thread_time_ns() - began, spin.calls)


def measure_in_child(job: dict[str, Any]) -> None:
    measure(Stage(job), "plain")


def take_shape(job: dict[str, Any], stage: Stage) -> None:
    shape = job["shape"]
    if shape == "threads":
        threads = [threading.Thread(target=measure, args=(stage, shape)) for _ in range(THREADS)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    elif shape in ("fork", "spawn"):
        context: Any = multiprocessing.get_context(shape)
        child = context.Process(target=measure_in_child, args=(job,))
        child.start()
        child.join()
        if child.exitcode != 0:
            sys.exit(f"the workload's child ended with {child.exitcode}")
    else:
        measure(stage, shape)


def main() -> None:
    job = json.loads(sys.argv[1])
    stage = Stage(job)
    stage.say_ready()
    stage.wait_for(WARM_UP)
    stage.say_entered()
    selftest_MARKMARK_root(Spin(stage, WARM_UP, "plain"))
    take_shape(job, stage)
    stage.rest()


if __name__ == "__main__":
    main()
