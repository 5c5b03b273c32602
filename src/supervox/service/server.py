"""Listening and serving."""

import ipaddress
import socket
import warnings
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from supervox.errors import SupervoxError, SupervoxWarning


def listen(host: str, port: int) -> socket.socket:
    if not host:
        raise SupervoxError("the host is empty; give an address such as 127.0.0.1")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SupervoxError(
            f"cannot listen on {host}, port {port}: {error.strerror}; try another --host or --port"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        message = "the token and the voices will cross the network unencrypted; put HTTPS in front"
        warnings.warn(message, SupervoxWarning, stacklevel=2)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server(uvicorn.Server):
    """Calls `ready` once it answers. It keeps no access log, which would hold speakers' names."""

    def __init__(self, app: ASGIApp, ready: Callable[[], object]) -> None:
        super().__init__(uvicorn.Config(app, log_level="warning", access_log=False, ws="none"))
        self._ready = ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._ready()
