"""Trains a small network on the CPU. The harness puts a fresh marker in each known function's name.

The main process and the data loader's workers all do their work under the same three callers. Each leaf's true share is
its CPU time, which is given in microseconds.
"""

from __future__ import annotations

import json
import sys
import time
from typing import Any, Callable, Iterator

import torch
from selftest_stage import SPIN, WARM_UP, Stage

WORKERS = 2
# A step is long beside the passing of a batch between processes, which is in none of the leaves.
ROWS, FEATURES, HIDDEN = 1024, 256, 1024
LOAD_ROUNDS = 4
# Two products go forward. Three go backward, since the input needs no gradient.
PRODUCTS_IN_A_STEP = 5
LOAD, FORWARD, LEARN = range(3)
# PyTorch's own profiler is begun at the first of these steps, and ended at the second.
FIRST_PROFILED, FIRST_UNPROFILED = 2, 7

Leaf = Callable[[Any], Any]


def selftest_MARKMARK_load(_index: int) -> Any:
    rows = torch.zeros(ROWS, FEATURES)
    for _ in range(LOAD_ROUNDS):
        rows += torch.randn(ROWS, FEATURES)
    return rows[:8].clone()


def selftest_MARKMARK_forward(step: tuple[Any, Any]) -> Any:
    model, rows = step
    return model(rows.repeat(ROWS // len(rows), 1)).square().mean()


def selftest_MARKMARK_learn(step: tuple[Any, Any]) -> None:
    optimiser, loss = step
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def selftest_MARKMARK_warm(_argument: object) -> Any:
    rows = torch.ones(8, FEATURES)
    until = time.thread_time() + 0.01
    while time.thread_time() < until:
        rows.mul_(1.0)
    return rows


def selftest_MARKMARK_inner(leaf: Leaf, argument: object) -> tuple[Any, int]:
    began = time.thread_time_ns()
    return leaf(argument), time.thread_time_ns() - began


def selftest_MARKMARK_outer(leaf: Leaf, argument: object) -> tuple[Any, int]:
    return selftest_MARKMARK_inner(leaf, argument)


def selftest_MARKMARK_root(leaf: Leaf, argument: object) -> tuple[Any, int]:
    """Runs a leaf under the known callers, and gives its result and its CPU time."""
    return selftest_MARKMARK_outer(leaf, argument)


class Batches:
    """Each worker makes batches for as long as it is asked, and says how much measured work went into each."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    def __len__(self) -> int:
        return 10**9

    def __getitem__(self, index: int) -> tuple[list[list[float]], int]:
        is_measured = self.stage.cue[0] == SPIN
        leaf = selftest_MARKMARK_load if is_measured else selftest_MARKMARK_warm
        rows, cpu_ns = selftest_MARKMARK_root(leaf, index)
        # A tensor would go through shared memory, of which a container may have too little.
        return rows.tolist(), cpu_ns if is_measured else 0


def as_it_is(batch: object) -> object:
    return batch


def new_session() -> Any:
    return torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU])


def say_profiled(stage: Stage, session: Any) -> None:
    ran = (FIRST_UNPROFILED - FIRST_PROFILED) * PRODUCTS_IN_A_STEP
    recorded = sum(event.name in ("aten::mm", "aten::addmm") for event in session.events())
    stage.journal.append({"Profiled": {"Ended": {"ran": ran, "recorded": recorded}}})


def train(stage: Stage, batches: Iterator[Any], model: Any, optimiser: Any, session: Any) -> None:
    cpu_ns = [0, 0, 0]
    steps = 0
    while stage.cue[0] == SPIN:
        if session is not None and steps == FIRST_PROFILED:
            session.start()
        if session is not None and steps == FIRST_UNPROFILED:
            session.stop()
            say_profiled(stage, session)
        rows, load_ns = next(batches)
        loss, forward_ns = selftest_MARKMARK_root(selftest_MARKMARK_forward, (model, torch.tensor(rows)))
        _, learn_ns = selftest_MARKMARK_root(selftest_MARKMARK_learn, (optimiser, loss))
        cpu_ns[LOAD] += load_ns
        cpu_ns[FORWARD] += forward_ns
        cpu_ns[LEARN] += learn_ns
        steps += 1
    stage.say_left(cpu_ns[LOAD], [cpu_ns[LOAD] // 1000, 0, 0])
    stage.say_left(cpu_ns[FORWARD] + cpu_ns[LEARN], [0, cpu_ns[FORWARD] // 1000, cpu_ns[LEARN] // 1000])
    stage.journal.append({"Operated": {"count": steps * PRODUCTS_IN_A_STEP}})


def main() -> None:
    job = json.loads(sys.argv[1])
    stage = Stage(job)
    # Other threads would do the work outside the known stacks.
    torch.set_num_threads(1)
    layers = [torch.nn.Linear(FEATURES, HIDDEN), torch.nn.ReLU(), torch.nn.Linear(HIDDEN, FEATURES)]
    model = torch.nn.Sequential(*layers)
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-4)
    if job["profiles_itself"]:
        # The first session takes long to set itself up, outside the known stacks.
        with new_session():
            pass
    stage.say_ready()
    stage.wait_for(WARM_UP)
    stage.say_entered()
    loader = torch.utils.data.DataLoader(
        Batches(stage),
        batch_size=None,
        num_workers=WORKERS,
        prefetch_factor=1,
        collate_fn=as_it_is,
        worker_init_fn=lambda _worker: stage.say_entered(),
        multiprocessing_context="fork",
    )
    batches = iter(loader)
    while stage.cue[0] == WARM_UP:
        next(batches)
        selftest_MARKMARK_root(selftest_MARKMARK_warm, None)
    train(stage, batches, model, optimiser, new_session() if job["profiles_itself"] else None)
    stage.rest()


if __name__ == "__main__":
    main()
