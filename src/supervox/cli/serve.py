"""`supervox serve`."""

import secrets
import sys
import warnings
from importlib.util import find_spec
from typing import Annotated

import typer

from supervox.cli import deciding
from supervox.cli.app import Jobs, Json, app, show
from supervox.cli.gallery import GalleryFile, NewGalleryModel
from supervox.errors import SupervoxError, SupervoxWarning
from supervox.scoring.decision import Policy
from supervox.service.limits import Limits


@app.command()
def serve(
    path: GalleryFile = None,
    model: NewGalleryModel = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(envvar="SUPERVOX_TOKEN", help="What clients must show. [default: a new one]"),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A DNS name that clients may use; repeatable."),
    ] = None,
    max_upload_mb: Annotated[
        int, typer.Option(min=1, help="The largest request.")
    ] = Limits.upload_mb,
    max_seconds: Annotated[
        int, typer.Option(min=1, help="The longest recording.")
    ] = Limits.seconds,
    max_queue: Annotated[
        int, typer.Option(min=0, help="How many requests may wait for a core.")
    ] = Limits.queue,
    jobs: Jobs = None,
    prior: deciding.Prior = None,
    cost_miss: deciding.CostMiss = None,
    cost_false_accept: deciding.CostFalseAccept = None,
    false_accept_rate: deciding.FalseAcceptRate = None,
    threshold: deciding.Threshold = None,
    as_json: Json = False,
) -> None:
    """Offer the gallery and `compare` over HTTP, with a page for the browser."""
    costs = deciding.stated_costs(prior, cost_miss, cost_false_accept)
    policy = Policy(costs=costs, false_accept_rate=false_accept_rate, threshold=threshold)
    if not all(map(find_spec, ("fastapi", "python_multipart", "uvicorn"))):
        raise SupervoxError("the service is an extra; run: pip install 'supervox[serve]'")

    from supervox.gallery import Gallery
    from supervox.service.app import create_app
    from supervox.service.server import Server, listen, url_of

    gallery = Gallery(path, model=model)
    deciding.require_decision(gallery.model.calibrated, policy, gallery.path)
    made = secrets.token_urlsafe(24) if token is None else None
    with listen(host, port) as listener:
        service = create_app(
            gallery,
            made or token or "",
            limits=Limits(upload_mb=max_upload_mb, seconds=max_seconds, queue=max_queue),
            policy=policy,
            jobs=jobs,
            hosts=[host, *(allow_host or [])],
        )
        url = url_of(listener)

        def announce() -> None:
            page = f"{url}/#token={made}\nToken:   {made}" if made else f"{url}/"
            text = f"Gallery: {gallery.path}\nAPI:     {url}/docs\nPage:    {page}"
            show({"url": url, "token": made, "gallery": str(gallery.path)}, as_json, text)
            sys.stdout.flush()

        warnings.simplefilter("ignore", SupervoxWarning)  # replies carry a recording's flaws
        Server(service, announce).run([listener])
