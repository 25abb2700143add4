"""Stands for Pyroscope, from its published API, and for Parca, with the answers that the real one gives.

It serves the file `spool`, whose lines are `process;frames count`, and logs each request to `requests`. It prints its
port. Each argument is one of the keys of SETTINGS, with its value.
"""

import base64
import json
import re
import socket
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from profiles import fields, pprof, read_folded

SETTINGS = {
    "node": socket.gethostname(),
    "authorization": "",
    "tenant": "",
    "status": "",
    "location": "",
    "tls": "",
}
SETTINGS.update(argument.split("=", 1) for argument in sys.argv[1:])
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
GPU = "parca_agent:cuda:nanoseconds:cuda:nanoseconds"
SAMPLE_NS = 5_000_000
LABELS = {"comm": [], "node": [SETTINGS["node"]]}


def merge(profile_type, selector):
    """Like both real ones, it gives time and no true period."""
    name = json.loads(re.search(r'comm=("[^"]*")', selector)[1])
    spool = Path("spool")
    stacks = read_folded(spool.read_text()) if spool.exists() else []
    is_gpu = profile_type.startswith(GPU)
    ours = [
        (frames[1:], count * SAMPLE_NS)
        for frames, count in stacks
        if frames[0] == name and frames[-1].startswith("selftest_tick") == is_gpu
    ]
    return pprof(ours, "cuda" if is_gpu else "cpu", "nanoseconds", 10**9)


def pyroscope(method, body):
    if method == "SelectMergeProfile":
        request = fields(body)
        assert 10**12 < request[3] < request[4] < 10**13, "times are in milliseconds"
        return merge(request[1], request[2])
    if method == "ProfileTypes":
        return {"profileTypes": [{"ID": "memory:inuse_space:bytes:space:bytes"}, {"ID": CPU}, {"ID": GPU}]}
    return {"names": list(LABELS) if method == "LabelNames" else LABELS[json.loads(body)["name"]]}


def parca(path, parameters):
    keys = ["name", "sampleType", "sampleUnit", "periodType", "periodUnit"]
    if path == "types":
        return {"types": [dict(zip(keys, name.split(":")), delta=True) for name in (CPU, GPU)]}
    if path == "query":
        query = parameters["merge.query"]
        return {"pprof": base64.b64encode(merge(query, query)).decode()}
    return {"labelNames": list(LABELS)} if path == "labels" else {"labelValues": LABELS[path.split("/")[1]]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        authorization = self.headers.get("Authorization", "")
        with open("requests", "a") as log:
            print(self.command, url.path, file=log)
        if authorization != SETTINGS["authorization"]:
            self.answer(401, {"message": f"you sent {authorization.split(' ')[-1]}"})
        elif self.headers.get("X-Scope-OrgID", "") != SETTINGS["tenant"]:
            self.answer(401, {"code": "unauthenticated", "message": "no org id"})
        elif SETTINGS["status"]:
            self.answer(int(SETTINGS["status"]), b"<html>something else</html>")
        elif self.command == "POST":
            self.answer(200, pyroscope(url.path.split("/querier.v1.QuerierService/")[1], body))
        else:
            self.answer(200, parca(url.path.split("/api/profiles/")[1], dict(parse_qsl(url.query))))

    do_POST = do_GET

    def answer(self, status, body):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Location", SETTINGS["location"])
        self.send_header("Retry-After", "600")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if SETTINGS["tls"]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
