"""A rewritten binary is a copy, followed by the names of the instrumented functions, their size and a mark."""

import os

MARK = b"rewritten by the stand-in"
SIZE_BYTES = 8


def rewrite(source: str, target: str, functions: list[str]) -> None:
    with open(source, "rb") as file:
        program = file.read()
    names = "\n".join(functions).encode()
    os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
    with open(target, "wb") as file:
        file.write(program + names + len(names).to_bytes(SIZE_BYTES, "little") + MARK)
    os.chmod(target, 0o755)


def instrumented_in(path: str) -> set[str] | None:
    """None if it was not rewritten."""
    try:
        with open(path, "rb") as file:
            end = file.seek(-SIZE_BYTES - len(MARK), os.SEEK_END)
            size = int.from_bytes(file.read(SIZE_BYTES), "little")
            if file.read() != MARK:
                return None
            file.seek(end - size)
            return set(file.read(size).decode().splitlines())
    except OSError:
        return None
