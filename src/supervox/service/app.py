"""The ASGI application: the operations, the page and the API's manual, behind the guard."""

import re
import warnings
from collections.abc import AsyncIterator, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

import jinja2
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from supervox import __version__, compute
from supervox.corpus.audio import TooLongError
from supervox.errors import SupervoxError, SupervoxWarning
from supervox.gallery import Gallery, StorageError, UnknownSpeakerError, WrongSpeakerError
from supervox.scoring.decision import Policy
from supervox.service import documents
from supervox.service.guard import Guard
from supervox.service.limits import Limits
from supervox.service.operations import operations
from supervox.service.warm_up import warm_routes, warm_scoring

_HERE = Path(__file__).parent
_SHORTEST_SAFE_TOKEN = 16
_STATUSES = {UnknownSpeakerError: 404, WrongSpeakerError: 409, TooLongError: 413, StorageError: 503}
_REFUSALS = {
    400: "The body is not a form.",
    401: "The token is missing or wrong.",
    403: "The request came from another web page, or by a host name that is not allowed.",
    404: "Nobody of that name is enrolled.",
    408: "The request took too long to arrive.",
    409: "A recording to enrol is clearly of someone else.",
    413: "The request is too large, or a recording too long.",
    422: "A field or a recording cannot be used.",
    429: "The queue is full.",
    503: "The gallery's file is busy, damaged or cannot be written.",
}


def create_app(
    gallery: Gallery,
    token: str,
    *,
    limits: Limits | None = None,
    policy: Policy | None = None,
    jobs: int | None = None,
    hosts: Collection[str] = (),
) -> FastAPI:
    """Create the gallery if need be, and warm up. `hosts` are the DNS names that clients use."""
    limits, policy, jobs = limits or Limits(), policy or Policy(), jobs or compute.jobs()
    if not re.fullmatch(r"[!-~]+", token):
        raise SupervoxError("a token is one or more ASCII characters, without spaces")
    if len(token) < _SHORTEST_SAFE_TOKEN:
        message = f"a token of under {_SHORTEST_SAFE_TOKEN} characters can be guessed"
        warnings.warn(message, SupervoxWarning, stacklevel=2)
    gallery.create()
    pool = ThreadPoolExecutor(jobs, thread_name_prefix="scoring")
    pool.submit(warm_scoring, gallery).result()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await warm_routes(app, token)
        yield

    app = FastAPI(
        title="supervox", version=__version__, docs_url=None, redoc_url=None, lifespan=lifespan
    )
    app.add_middleware(Guard, token=token, hosts=hosts, limits=limits, jobs=jobs)
    app.include_router(
        operations(gallery, pool, limits, policy),
        dependencies=[Depends(HTTPBearer())],  # for the description; the guard checks the token
        responses={
            status: {"model": documents.Refusal, "description": meaning}
            for status, meaning in _REFUSALS.items()
        },
    )
    app.mount("/page", StaticFiles(directory=_HERE / "page"))

    @app.get("/health")
    async def health() -> documents.Health:
        """Answers without a token, however long the queue is."""
        return documents.Health(status="ok")

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_HERE / "page" / "index.html")

    @app.get("/docs", include_in_schema=False)
    def manual() -> HTMLResponse:
        return HTMLResponse(_manual().render(api=app.openapi(), refusals=_REFUSALS))

    @app.exception_handler(SupervoxError)
    async def refuse(_: Request, error: SupervoxError) -> JSONResponse:
        detail = str(error).replace(str(gallery.path), "the gallery")
        return JSONResponse({"detail": detail}, _STATUSES.get(type(error), 422))

    @app.exception_handler(RequestValidationError)
    async def refuse_form(_: Request, error: RequestValidationError) -> JSONResponse:
        causes = (f"{' '.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return JSONResponse({"detail": "; ".join(causes)}, 422)

    return app


@cache
def _manual() -> jinja2.Template:
    return jinja2.Template((_HERE / "manual.html").read_text("utf-8"), autoescape=True)
