"""`supervox serve` with the starter model, on loopback; synthetic 16 kHz WAV.

Sixteen clients, on the same cores as the server, verify 10 s recordings. The library does the same
on one thread a core. Memory is the server's resident set over 10,000 verifications of 2 s.
"""

import http.client
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil

import supervox
from benchmarks import voices
from benchmarks.rows import Row, figure
from benchmarks.timing import CORES, once

CLIENTS = 16


@contextmanager
def _server(gallery: Path) -> Iterator[tuple[psutil.Process, dict[str, str]]]:
    command = [sys.executable, "-m", "supervox", "serve", "--gallery", gallery, "--port=0"]
    variables = os.environ | {"SUPERVOX_TOKEN": ""}  # so that it makes one and shows it
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE, env=variables) as process:
        try:
            lines = itertools.takewhile(lambda line: line != b"}\n", process.stdout)
            yield psutil.Process(process.pid), json.loads(b"".join(lines) + b"}")
        finally:
            process.terminate()


def _client(server: dict[str, str], audio: bytes) -> Callable[[int], None]:
    """Encodes its request once, so as to leave the cores to the server."""
    request = httpx.Request("POST", server["url"], data={"name": "0"}, files={"file": audio})
    body, headers = (
        request.read(),
        {**request.headers, "Authorization": f"Bearer {server['token']}"},
    )

    def send(count: int) -> None:
        with closing(
            http.client.HTTPConnection(urlsplit(server["url"]).netloc, timeout=60)
        ) as link:
            for _ in range(count):
                link.request("POST", "/verify", body, headers)
                reply = link.getresponse()
                if b'"llr"' not in (text := reply.read()):
                    raise RuntimeError(f"the service answered {reply.status}: {text!r}")

    return send


def _rate(work: Callable[[int], None], threads: int, count: int) -> float:
    each = -(-count // threads)
    with ThreadPoolExecutor(threads) as pool:
        return each * threads / once(lambda: list(pool.map(work, [each] * threads)))


def run(quick: bool = False, model: str = "starter") -> list[Row]:
    burst, soak = (64, 500) if quick else (320 * CORES, 10_000)
    with tempfile.TemporaryDirectory(prefix="supervox-service-") as folder:
        gallery = voices.small_gallery(Path(folder), model)
        long, short = (voices.recording(Path(folder), 0, 1, seconds) for seconds in (10, 2))

        def library(count: int) -> None:
            with supervox.using(jobs=1):
                for _ in range(count):
                    gallery.verify("0", long)

        with _server(gallery.path) as (process, server):
            send = _client(server, long)
            first, *later = [once(lambda: send(1)) for _ in range(21)]
            direct, served = _rate(library, CORES, burst), _rate(send, CLIENTS, burst)
            sizes = []
            for _ in range(10):
                _rate(_client(server, short), CLIENTS, soak // 10)
                sizes.append(process.memory_info().rss / 1e6)
    return [
        figure("first request", first, "s")
        | {"peer": "the next 20", "peer_value": statistics.median(later)},
        figure(f"verify with {CLIENTS} clients", served, "requests/s")
        | {"peer": "the library", "peer_value": direct, "ratio": served / direct}
        | {"goal": "at least 0.7x", "met": served >= 0.7 * direct},
        figure(f"memory after {soak:,} requests", sizes[-1], "MB")
        | {"peer": f"after {soak // 10:,}", "peer_value": sizes[0]}
        | {"goal": "within 5%", "met": sizes[-1] <= 1.05 * sizes[0]},
    ]


if __name__ == "__main__":
    voices.main(run)
