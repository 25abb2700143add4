"""Turns folded stacks into a pprof, for the programs in this folder."""


def varint(number):
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes(out + bytes([number]))


def field(tag, value):
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + varint(len(value)) + value


def fields(message):
    """Gives the fields of a message that has only numbers and strings."""
    data = iter(message)

    def number(first):
        value, shift = first & 127, 7
        while first > 127:
            first = next(data)
            value, shift = value | (first & 127) << shift, shift + 7
        return value

    found = {}
    for first in data:
        key, value = number(first), number(next(data))
        found[key >> 3] = bytes(next(data) for _ in range(value)).decode() if key & 7 == 2 else value
    return found


def read_folded(text):
    """Gives the frames of each line, from the root, and its count."""
    lines = [line.rsplit(" ", 1) for line in text.splitlines() if " " in line]
    return [(frames.split(";"), int(count)) for frames, count in lines]


def pprof(stacks, kind, unit, period_ns, time_ns=0, duration_ns=0):
    strings, functions = {"": 0}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    out = field(1, field(1, string(kind)) + field(2, string(unit)))
    for frames, value in stacks:
        ids = [functions.setdefault(name, len(functions) + 1) for name in reversed(frames)]
        out += field(2, field(1, b"".join(map(varint, ids))) + field(2, varint(value)))
    for name, number in functions.items():
        out += field(4, field(1, number) + field(4, field(1, number)))
        out += field(5, field(1, number) + field(2, string(name)))
    out += field(11, field(1, string("cpu")) + field(2, string("nanoseconds"))) + field(12, period_ns)
    out += field(9, time_ns) + field(10, duration_ns)
    return out + b"".join(field(6, text.encode()) for text in strings)
