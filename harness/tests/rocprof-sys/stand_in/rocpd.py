"""Writes a rocpd database."""

import json
import os
import sqlite3
from functools import cache

from . import schema
from .build import since
from .elf import Frame
from .plan import Plan
from .spool import Recording, Thread

NODE, CPU, GPU = 1, 1, 2


@cache
def frame_details(frame: Frame) -> dict[str, str]:
    described = json.dumps({"name": frame.name, "pc": f"{frame.address:#x}", "file": frame.file})
    if since(1, 8):
        return {"extdata": described}
    return {"call_stack": described, "line_info": json.dumps({"line_address": "0x0", "name": frame.name})}


class Database:
    def __init__(self, path: str, pid: int) -> None:
        self.guid = os.urandom(16).hex()
        self.strings: dict[str, int] = {}
        self.sql = sqlite3.connect(path)
        self.sql.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        self.sql.executescript(f"BEGIN; {schema.script(self.guid)}")
        self.owner = {"nid": NODE, "pid": pid}

    def add(self, table: str, **values: object) -> int:
        names, marks = '", "'.join(values), ", ".join("?" * len(values))
        statement = f'INSERT INTO rocpd_{table}_{self.guid} ("{names}") VALUES ({marks})'
        return self.sql.execute(statement, [*values.values()]).lastrowid or 0

    def own(self, table: str, **values: object) -> int:
        return self.add(table, **self.owner, **values)

    def string(self, text: str) -> int:
        if text not in self.strings:
            self.strings[text] = self.add("string", string=text)
        return self.strings[text]

    def event(self, category: str, **details: str) -> int:
        ids = {"stack_id": 0, "parent_stack_id": 0, "correlation_id": 0}
        return self.add("event", category_id=self.string(category), **ids, **details)

    def region(self, thread: int, name: str, start: int, end: int, event: int) -> None:
        self.own("region", tid=thread, start=start, end=end, name_id=self.string(name), event_id=event)

    def counter(self, name: str, agent: int, thread: int | None, readings: list[tuple[int, float]]) -> None:
        arch = "GPU" if agent == GPU else "CPU"
        pmc = self.own("info_pmc", agent_id=agent, target_arch=arch, name=name, symbol=name, value_type="ABS")
        track = self.own("track", tid=thread, name_id=self.string(name))
        for time, value in readings:
            event = self.event(name)
            self.add("pmc_event", event_id=event, pmc_id=pmc, value=value)
            self.add("sample", track_id=track, timestamp=time, event_id=event)


def write_system(database: Database, recording: Recording) -> None:
    system, main = os.uname(), recording.threads[0]
    names = {"system_name": system.sysname, "hostname": system.nodename, "hardware_name": system.machine}
    database.add("info_node", hash=NODE, machine_id=database.guid, release=system.release, **names)
    database.own("info_process", id=recording.pid, start=main.start, end=main.end, command=recording.program)
    for index, kind in enumerate(["CPU", "GPU"]):
        database.own("info_agent", type=kind, absolute_index=index, logical_index=index, type_index=0, name="simulated")
    for index, thread in enumerate(recording.threads):
        database.own("info_thread", tid=thread.tid, name=f"Thread {index}", start=thread.start, end=thread.end)


def write_samples(database: Database, row: int, thread: Thread) -> None:
    track = database.own("track", tid=row, name_id=database.string(f"Thread {row - 1} (S) {thread.tid}"))

    def add(name: str, start: int, end: int, details: dict[str, str]) -> None:
        event = database.event("timer_sampling", **details)
        database.region(row, name, start, end, event)
        if not since(1, 8):
            database.add("sample", track_id=track, timestamp=start, event_id=event)

    times = [((sample.start + sample.end) // 2, sample.cpu_ns / 1e9) for sample in thread.samples]
    database.counter("thread_cpu_time", CPU, row, times)
    add("samples [rocprof-sys]", thread.samples[0].start, thread.samples[-1].end, {})
    for sample in thread.samples:
        for frame in sample.frames:
            add(frame.name, sample.start, sample.end, frame_details(frame))


def write_kernels(database: Database, recording: Recording) -> None:
    database.own("info_queue", name="Queue 1")
    database.own("info_stream", name="Stream 0")
    code = database.own("info_code_object", agent_id=GPU, uri="memory://simulated", storage_type="MEMORY")
    for name in recording.kernel_names:
        database.own("info_kernel_symbol", code_object_id=code, kernel_name=name, display_name=name)
    category, guid = database.string("rocm_kernel_dispatch"), database.guid
    (events,) = database.sql.execute("SELECT coalesce(max(id), 0) FROM rocpd_event").fetchone()
    # The simulator does not tell a launch's size, so each is of one thread.
    database.sql.executemany(
        f"""INSERT INTO rocpd_kernel_dispatch_{guid} (kernel_id, tid, start, "end", dispatch_id, event_id, nid, pid,
            agent_id, queue_id, stream_id, region_name_id, workgroup_size_x, workgroup_size_y, workgroup_size_z,
            grid_size_x, grid_size_y, grid_size_z)
        VALUES (?1, ?2 + 1, ?3, ?4, ?5, ?5 + {events}, {NODE}, {recording.pid},
            {GPU}, 1, 1, {category}, 1, 1, 1, 1, 1, 1)""",
        ((*kernel, number) for number, kernel in enumerate(recording.kernels, 1)),
    )
    database.sql.execute(
        f"""INSERT INTO rocpd_event_{guid} (id, category_id, stack_id, parent_stack_id, correlation_id)
        SELECT event_id, {category}, dispatch_id, 0, 0 FROM rocpd_kernel_dispatch"""
    )


def write_process_samples(database: Database, recording: Recording, plan: Plan) -> None:
    if plan.samples_host:
        counters = [("process_user_cpu_time", 1e6), ("process_kernel_cpu_time", 1e6), ("process_memory_hwm", 1024)]
        for column, (name, unit) in enumerate(counters, 1):
            database.counter(name, CPU, None, [(usage[0], usage[column] / unit) for usage in recording.usages])
    if plan.samples_device:
        # There is no device to read.
        database.counter("device_power", GPU, None, [(usage[0], 0.0) for usage in recording.usages])


def write(path: str, recording: Recording, plan: Plan) -> None:
    if os.path.exists(path):
        os.remove(path)
    database = Database(path, recording.pid)
    write_system(database, recording)
    for row, thread in enumerate(recording.threads, 1):
        if thread.samples:
            write_samples(database, row, thread)
        # 1.2.0 leaves host events out, by its changelog.
        for call in thread.calls if since(1, 2, 1) else []:
            database.region(row, call.path[-1], call.start, call.end, database.event("host"))
    if recording.kernels:
        write_kernels(database, recording)
    write_process_samples(database, recording, plan)
    database.sql.commit()
    database.sql.close()
