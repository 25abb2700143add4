"""The log, in each version's format. preload/lifetime.c writes the same two."""

import os
import sys
import time

from .build import since
from .settings import Settings


def levels(settings: Settings) -> list[str]:
    """Those that are logged, of the two that the stand-in uses."""
    if not since(1, 4):
        return ["info", "warning"] if settings.number("VERBOSE") >= 0 else []
    level = settings.text("LOG_LEVEL").lower()
    if level in ("error", "err", "critical", "off"):
        return []
    return ["warning"] if level in ("warn", "warning") else ["info", "warning"]


def info(settings: Settings, place: str, text: str) -> None:
    """On behalf of the profiled process, which is the finalizer's parent."""
    pid, now = os.getppid(), time.time()
    if "info" not in levels(settings):
        return
    if since(1, 4):
        clock = f"{time.strftime('%T', time.localtime(now))}.{int(now % 1 * 1000):03}"
        print(f"[{clock}][P:{pid} T:{pid}][{place}][info] {text}", flush=True)
    else:
        print(f"[rocprof-sys][{pid}][0] {text}", file=sys.stderr)
