"""service.py serve ADDRESS, or service.py ask ADDRESS SECONDS. The address is a path, or a port on loopback."""

import socket
import sys
import time

role, place = sys.argv[1:3]
family, address = (socket.AF_INET, ("127.0.0.1", int(place))) if place.isdigit() else (socket.AF_UNIX, place)
if role == "serve":
    listener = socket.socket(family)
    listener.bind(address)
    listener.listen()
    print(listener.getsockname()[1] if place.isdigit() else place, flush=True)
    while True:
        with listener.accept()[0] as client:
            until = time.process_time() + 0.08
            while time.process_time() < until:
                sum(range(20_000))
            client.send(b"done", socket.MSG_NOSIGNAL) if client.recv(1) else None
until = time.monotonic() + float(sys.argv[3])
print("asking", flush=True)
while time.monotonic() < until:
    with socket.socket(family) as server:
        server.connect(address)
        server.send(b"?")
        server.recv(4)
