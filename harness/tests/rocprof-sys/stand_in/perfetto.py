"""The Perfetto trace, with the tracks and categories of upstream's sampling.cpp and rocprofiler-sdk.cpp."""

from collections.abc import Iterator

from .spool import Recording

TIMESTAMP, SEQUENCE, TRACK_EVENT, TRACE_STATS, TRACK_DESCRIPTOR = 8, 10, 11, 35, 60
BEGIN, END = 1, 2
CHUNKS_OVERWRITTEN, CHUNKS_DISCARDED = 3, 18
PROCESS_TRACK, QUEUE_TRACK = 1, 2


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


def packet(content: bytes) -> bytes:
    return field(1, field(SEQUENCE, 1) + content)


def track(uuid: int, name: str) -> bytes:
    return packet(field(TRACK_DESCRIPTOR, field(1, uuid) + field(2, name) + field(5, PROCESS_TRACK)))


def begin(uuid: int, time: int, category: str, name: str) -> bytes:
    event = field(9, BEGIN) + field(11, uuid) + field(22, category) + field(23, name)
    return packet(field(TIMESTAMP, time) + field(TRACK_EVENT, event))


def end(uuid: int, time: int) -> bytes:
    return packet(field(TIMESTAMP, time) + field(TRACK_EVENT, field(9, END) + field(11, uuid)))


def packets(recording: Recording) -> Iterator[bytes]:
    process = field(1, recording.pid) + field(6, recording.program)
    yield packet(field(TRACK_DESCRIPTOR, field(1, PROCESS_TRACK) + field(3, process)))
    for index, thread in enumerate(recording.threads):
        calls, samples = 10 + 2 * index, 11 + 2 * index
        yield track(calls, f"Thread {index}")
        for call in thread.calls:
            yield begin(calls, call.start, "host", call.path[-1]) + end(calls, call.end)
        if not thread.samples:
            continue
        yield track(samples, f"Thread {index} (S) {thread.tid}")
        yield begin(samples, thread.samples[0].start, "timer_sampling", "samples [rocprof-sys]")
        for sample in thread.samples:
            for frame in sample.frames:
                yield begin(samples, sample.start, "timer_sampling", frame.name) + end(samples, sample.end)
        yield end(samples, thread.samples[-1].end)
    yield track(QUEUE_TRACK, "GPU Kernel Dispatch [0] Queue 1")
    for number, _, start, stop in recording.kernels:
        name = recording.kernel_names[number - 1]
        yield begin(QUEUE_TRACK, start, "rocm_kernel_dispatch", name) + end(QUEUE_TRACK, stop)


def trace(recording: Recording, overflows: bool, policy: str) -> bytes:
    """A buffer that overflows keeps half of the packets, and each counts as a chunk."""
    kept = list(packets(recording))
    lost = len(kept) // 2 if overflows else 0
    loss = CHUNKS_OVERWRITTEN if policy == "ring_buffer" else CHUNKS_DISCARDED
    kept = kept[lost:] if policy == "ring_buffer" else kept[: len(kept) - lost]
    return b"".join(kept) + packet(field(TRACE_STATS, field(1, field(loss, lost))))
