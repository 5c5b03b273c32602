"""Everything that is refused from its headers alone, before the body is read."""

import asyncio
import hmac
import ipaddress
import re
from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from supervox.service.limits import Limits

# Nothing here tells anything of the gallery.
_PUBLIC = re.compile(r"/(|health|docs|openapi\.json|page/[\w.]+)")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """ASGI middleware. It runs on the event loop alone, so its count needs no lock."""

    def __init__(
        self, app: ASGIApp, token: str, hosts: Collection[str], limits: Limits, jobs: int
    ) -> None:
        self._app, self._token, self._limits = app, token.encode(), limits
        self._hosts = {host.lower() for host in hosts}
        self._places = jobs + limits.queue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        queued = scope["method"] == "POST"
        try:
            self._check(scope, queued)
        except HTTPException as refusal:
            reply = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await reply(scope, receive, send_protected)
        self._places -= queued
        try:
            await self._app(scope, self._limited(receive), send_protected)
        finally:
            self._places += queued

    def _check(self, scope: Scope, queued: bool) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # Another site can point its own name at this machine, but cannot go by an address.
        if not _is_address(_name(host)) and _name(host) not in {"localhost", *self._hosts}:
            raise HTTPException(403, "this host name is not allowed; serve it with --allow-host")
        if origin is not None and origin.lower().partition("://")[2] != host:
            raise HTTPException(403, "other web pages may not use this service")
        if scope["method"] in ("GET", "HEAD") and _PUBLIC.fullmatch(scope["path"]):
            return
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(token.encode(), self._token):
            detail = "the token is missing or wrong; send `Authorization: Bearer TOKEN`"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        self._check_size(int(headers.get("content-length", 0)))
        if queued and self._places <= 0:
            raise HTTPException(429, "the queue is full; try again soon", {"Retry-After": "1"})

    def _check_size(self, size: int) -> None:
        if size > (most := self._limits.upload_mb) * 1_000_000:
            raise HTTPException(413, f"the request is over {most} MB; send a shorter recording")

    def _limited(self, receive: Receive) -> Receive:
        """A body need not state its length, and a stalled one must give up its place."""
        size, deadline = 0, asyncio.get_running_loop().time() + self._limits.upload_seconds

        async def receive_limited() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the request took too long to arrive") from None
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return receive_limited


def _name(host: str) -> str:
    return re.sub(r":\d+$", "", host).strip("[]")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
