"""Trains on a GPU, one kernel at a time, to the schedule of the native GPU workload and with the same account.

Every operation is on each element of a small tensor, for which PyTorch launches exactly one kernel. A matrix product
would launch as many as cuBLAS chose. The tensors are made on the CPU and copied, which launches none.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections import Counter
from functools import partial
from typing import Any, Callable

import torch
from selftest_stage import Journal, duration, nanoseconds_of, take_marker_as_name

ELEMENTS = 1024
WORKERS = 2
BATCHES = 8
# A pause longer than this is slept through, less this much.
SPIN_MARGIN_NS = 2_000_000


def as_it_is(batch: object) -> object:
    return batch


class Training:
    """Fits a weight to each element by gradient descent. The last operation of a step counts it on the device."""

    def __init__(self, device: str) -> None:
        self.steps = torch.zeros(1, dtype=torch.int64).to(device)
        weights, error = torch.zeros(ELEMENTS).to(device), torch.zeros(ELEMENTS).to(device)
        # The workers are forked from a process that has CUDA and the profiler's library in it, as a real job's are.
        rows = [[1 / (1 + index)] * ELEMENTS for index in range(BATCHES)]
        loader = torch.utils.data.DataLoader(
            rows, batch_size=None, num_workers=WORKERS, collate_fn=as_it_is, multiprocessing_context="fork"
        )
        self.operations: list[Callable[[], object]] = []
        for batch in loader:
            inputs = torch.tensor(batch).to(device)
            self.operations += [
                partial(torch.mul, weights, inputs, out=error),
                partial(error.sub_, inputs),
                partial(error.mul_, inputs),
                partial(weights.sub_, error, alpha=0.01),
                partial(self.steps.add_, 1),
            ]
        self.launched = 0

    def next_operation(self) -> Callable[[], object]:
        self.launched += 1
        return self.operations[(self.launched - 1) % len(self.operations)]

    def executed(self) -> int:
        in_a_step = len(self.operations) // BATCHES
        return int(self.steps.item()) * in_a_step + self.launched % in_a_step


class Histogram:
    """Keeps times to within about 3%, in a space that does not grow with their number."""

    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()

    def add(self, nanoseconds: int) -> None:
        dropped_bits = max(nanoseconds.bit_length() - 6, 0)
        self.counts[nanoseconds >> dropped_bits << dropped_bits] += 1

    def at(self, quantile: float) -> int:
        left = quantile * sum(self.counts.values())
        for nanoseconds, count in sorted(self.counts.items()):
            left -= count
            if left <= 0:
                return nanoseconds
        return 0

    def spread(self) -> dict[str, object]:
        return {"median": duration(self.at(0.5)), "p99": duration(self.at(0.99))}


def own_file(name: str) -> str:
    with open(f"/proc/self/{name}", errors="replace") as file:
        return file.read()


def memory() -> dict[str, int]:
    lines = [line.split() for line in own_file("status").splitlines() if line.endswith(" kB")]
    size = {key.rstrip(":"): int(kibibytes) * 1024 for key, kibibytes, _ in lines}
    return {
        "bytes": size["VmRSS"] + size["VmSwap"],
        "droppable_bytes": size["RssFile"],
        "shared_bytes": size["RssShmem"],
    }


class Launches:
    """Leads the training through the phases, and keeps the running totals."""

    def __init__(self, job: dict[str, Any], journal: Journal, training: Training) -> None:
        self.job = job
        self.journal = journal
        self.training = training
        self.began_ns = time.monotonic_ns()
        self.in_launch_ns = self.asleep_ns = self.metering_ns = 0

    def sample(self) -> dict[str, object]:
        own_cpu_ns = time.thread_time_ns()
        free_bytes, total_bytes = torch.cuda.mem_get_info()
        sample = {
            "elapsed": duration(time.monotonic_ns() - self.began_ns),
            "kernels": self.training.launched,
            "in_launch": duration(self.in_launch_ns),
            "asleep_in_launch": duration(self.asleep_ns),
            "background_cpu": duration(time.process_time_ns() - time.thread_time_ns()),
            "cpu_wait": duration(int(own_file("schedstat").split()[1])),
            "metering_cpu": duration(self.metering_ns),
            "memory": memory(),
            "gpu_memory": {"used_bytes": total_bytes - free_bytes, "free_bytes": free_bytes},
        }
        self.metering_ns += time.thread_time_ns() - own_cpu_ns
        return sample

    def wait_until(self, due_ns: int) -> int:
        margin_ns = SPIN_MARGIN_NS if self.job["wait"] == "Spin" else 0
        while (now_ns := time.monotonic_ns()) < due_ns:
            if due_ns - now_ns > margin_ns:
                time.sleep((due_ns - now_ns - margin_ns) / 1e9)
        return now_ns

    def launch(self) -> int:
        operation = self.training.next_operation()
        cpu_before_ns = time.thread_time_ns()
        began_ns = time.monotonic_ns()
        operation()
        took_ns = time.monotonic_ns() - began_ns
        self.asleep_ns += max(took_ns - (time.thread_time_ns() - cpu_before_ns), 0)
        self.in_launch_ns += took_ns
        return took_ns

    def lead(self, phase: dict[str, Any]) -> None:
        self.journal.append({"PhaseStarted": [phase["role"], self.sample()]})
        period_ns = 1e9 / phase["beats_per_sec"] if phase["beats_per_sec"] else 0.0
        launch_time, lateness = Histogram(), Histogram()
        start_ns = sampled_ns = beat_began_ns = time.monotonic_ns()
        stop_ns = start_ns + nanoseconds_of(phase["time_limit"])
        sample_every_ns = nanoseconds_of(self.job["sample_every"])
        beats = 0
        while beats < phase["beats"] and beat_began_ns < stop_ns:
            due_ns = start_ns + int(beats * period_ns)
            beat_began_ns = self.wait_until(due_ns)
            if period_ns:
                lateness.add(beat_began_ns - due_ns)
            launch_time.add(self.launch())
            beats += 1
            if beat_began_ns - sampled_ns >= sample_every_ns:
                sampled_ns = beat_began_ns
                self.journal.append({"Sampled": self.sample()})
        launching_ns = max(time.monotonic_ns(), beat_began_ns + int(period_ns)) - start_ns
        torch.cuda.synchronize()
        result = {
            "kernels": beats,
            "calls": beats,
            "extended_calls": 0,
            "launching": duration(launching_ns),
            "until_idle": duration(time.monotonic_ns() - start_ns),
            "launch_time": launch_time.spread(),
            "lateness": lateness.spread(),
        }
        self.journal.append({"PhaseEnded": [result, self.sample()]})

    def lead_profiled(self, phase: dict[str, Any]) -> None:
        before = self.training.launched
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as session:
            self.lead(phase)
        recorded = sum("elementwise_kernel" in event.name for event in session.events())
        self.journal.append(
            {"Profiled": {"Ended": {"ran": self.training.launched - before, "recorded": recorded}}}
        )


def work(job: dict[str, Any], journal: Journal) -> dict[str, object]:
    # The harness may want probes on this pid before the driver loads anything.
    os.read(0, 1)
    torch.set_num_threads(1)
    torch.cuda.set_device(job["device"])
    training = Training(f"cuda:{job['device']}")
    journal.append("Ready")
    os.read(0, 1)
    launches = Launches(job, journal, training)
    for phase in job["phases"]:
        if job["pauses"] and phase["role"] in ("Measured", "Afterwards"):
            journal.append("Paused")
            os.read(0, 1)
        if job["own_session"] and phase["role"] == "Measured":
            launches.lead_profiled(phase)
        else:
            launches.lead(phase)
    library = os.environ.get("CUDA_INJECTION64_PATH")
    return {
        "launched": training.launched,
        "calls": training.launched,
        "extended_calls": 0,
        "executed": training.executed(),
        "injected": library is not None and os.path.realpath(library) in own_file("maps"),
    }


def main() -> None:
    job = json.loads(sys.argv[1])
    take_marker_as_name()
    journal = Journal(job["journal"])
    journal.append({"Started": {"pid": os.getpid()}})
    try:
        journal.append({"Finished": work(job, journal)})
    except RuntimeError as error:
        journal.append({"Failed": {"message": f"PyTorch: {error}", "code": None}})
        sys.exit(1)


if __name__ == "__main__":
    main()
