"""Doing once, at the start, all that would make the first request slow."""

import io
import wave
from contextlib import suppress
from itertools import product

from starlette.types import ASGIApp, Message

from supervox import compute, synthetic
from supervox.errors import SupervoxError
from supervox.gallery import Gallery


def warm_scoring(gallery: Gallery) -> None:
    """Compile the kernels and load the templates, for both bandwidths, with a synthetic voice."""
    clips = [_wav(8000), _wav(48000)]
    with compute.using(jobs=1):
        for first, second in product(clips, clips):
            with suppress(SupervoxError):  # the model need not suit every bandwidth
                gallery.model.compare(first, second)
        for clip in clips:
            with suppress(SupervoxError):
                gallery.identify(clip)


def _wav(rate: int) -> bytes:
    samples = synthetic.speak(0, seconds=10, rate=rate, seed=rate)
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return buffer.getvalue()


async def warm_routes(app: ASGIApp, token: str) -> None:
    """FastAPI builds its validators on first use, so call each operation with nothing in it."""

    async def receive() -> Message:
        return {"type": "http.request"}

    async def send(_: Message) -> None:
        pass

    headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {token}".encode())]
    for request in "GET /info", "POST /enroll", "POST /verify", "POST /identify", "POST /compare":
        method, path = request.split()
        scope = {"method": method, "path": path, "query_string": b"", "headers": headers}
        await app({"type": "http", **scope}, receive, send)
