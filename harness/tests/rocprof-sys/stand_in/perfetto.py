"""A placeholder for the Perfetto trace: it holds no events, only the statistics of their buffer."""

PACKET, TRACE_STATS, BUFFER_STATS = 1, 35, 1
CHUNKS_WRITTEN, CHUNKS_OVERWRITTEN, CHUNKS_DISCARDED = 2, 3, 18


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def trace(events: int, lost: int, policy: str) -> bytes:
    """An event counts as a chunk."""
    loss = CHUNKS_OVERWRITTEN if policy == "ring_buffer" else CHUNKS_DISCARDED
    statistics = field(CHUNKS_WRITTEN, events - lost) + field(loss, lost)
    return field(PACKET, field(TRACE_STATS, field(BUFFER_STATS, statistics)))
