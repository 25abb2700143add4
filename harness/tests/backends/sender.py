"""An agent that runs a real sampler, and sends its stacks to a real backend when it is stopped.

Usage: sender.py parca|clickhouse URL PID RATE FOLDER SAMPLER...
SENDS is the share of each stack's samples that it sends, and NODE is the name that it gives its node.
"""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from profiles import pprof, read_folded

kind, url, pid, rate, folder, *sampler = sys.argv[1:]
node = os.environ.get("NODE", socket.gethostname())
began = time.time_ns()
output = Path(folder, "stacks.folded")
child = subprocess.Popen([*sampler, pid, rate, output])
signal.signal(signal.SIGINT, lambda *_: child.send_signal(signal.SIGINT))
while child.poll() is None:
    try:
        name = Path(f"/proc/{pid}/comm").read_text()[:-1]
    except OSError:
        pass
    time.sleep(0.02)

share = float(os.environ.get("SENDS", 1))
stacks = [(frames[1:], round(count * share)) for frames, count in read_folded(output.read_text())]
if share == 0:
    name, stacks = "another", [(["main"], 1)]
if kind == "parca":
    profile = pprof(stacks, "samples", "count", 10**9 // int(rate), began, time.time_ns() - began)
    labels = {"__name__": "parca_agent", "comm": name, "node": node}
    series = {
        "labels": {"labels": [{"name": key, "value": value} for key, value in labels.items()]},
        "samples": [{"rawProfile": base64.b64encode(profile).decode()}],
    }
    url, body = url + "/api/profiles/writeraw", json.dumps({"series": [series]})
else:
    rows = [
        {"timestamp": began // 10**9, "host": node, "event_kind": "on_cpu", "comm": name, "count": count}
        for _, count in stacks
    ]
    body = "INSERT INTO zymtrace_profiling.events FORMAT JSONEachRow\n" + "\n".join(map(json.dumps, rows))
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body.encode())
