"""workers.py METHOD SECONDS: a parent that waits while two workers each use so much CPU time."""

import multiprocessing
import sys
import time


def work(seconds):
    while time.process_time() < seconds:
        sum(range(20_000))


if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    workers = [context.Process(target=work, args=(float(sys.argv[2]),)) for _ in range(2)]
    for worker in workers:
        worker.start()
    print("started", flush=True)
    for worker in workers:
        worker.join()
