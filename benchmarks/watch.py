"""Run a command, and print its time, peak memory and output as JSON.

This is a small process of its own because a child's peak starts at its parent's.
"""

import json
import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

_POLL_SECONDS = 0.1


def _poll(samples: list[int]) -> None:
    while True:
        with suppress(psutil.Error):
            tree = psutil.Process().children(recursive=True)
            samples.append(sum(member.memory_info().rss for member in tree))
        time.sleep(_POLL_SECONDS)


def main() -> int:
    samples: list[int] = []
    threading.Thread(target=_poll, args=[samples], daemon=True).start()
    start = time.perf_counter()
    done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    # The kernel knows the largest single process's peak, even one between two samples.
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak = max([largest * (1 if sys.platform == "darwin" else 1024), *samples])
    print(json.dumps({"seconds": seconds, "gigabytes": peak / 1e9, "output": done.stdout}))
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
