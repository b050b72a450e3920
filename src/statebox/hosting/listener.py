"""Runs an ASGI application on a port, inside the caller's event loop."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.types import ASGIApp
from yarl import URL

from statebox.errors import InputError
from statebox.hosting.address import Address, as_ip
from statebox.hosting.guard import Guard

MOST_REQUEST_BYTES = 4 * 1024 * 1024
_BACKLOG = 4096


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Ctrl-C stays the caller's.


@asynccontextmanager
async def listening(app: ASGIApp, address: Address, tokenless: Sequence[str] = ()) -> AsyncIterator[str]:
    """Serve `app` behind the Guard, and give its URL. The application gets no lifespan events."""
    config = uvicorn.Config(
        Guard(app, address, tokenless),
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,  # A path may hold a secret.
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=120,  # Longer than clients keep theirs, so that no request meets a closing one.
        timeout_graceful_shutdown=3,
        ws_max_size=MOST_REQUEST_BYTES,
        ws_per_message_deflate=False,  # Its buffers would outweigh a trial.
        ws_ping_timeout=None,  # A client that blocks while its model thinks answers no pings.
    )
    server = _Server(config)
    with _bound(address) as listener:
        host, port = listener.getsockname()[:2]
        if (ip := as_ip(host)) and ip.is_unspecified:
            host = "::1" if ip.version == 6 else "127.0.0.1"
        serving = asyncio.create_task(server.serve([listener]))
        try:
            while not server.started:
                if (await asyncio.wait([serving], timeout=0.005))[0]:
                    serving.result()
            yield str(URL.build(scheme="http", host=host, port=port))
        finally:
            server.should_exit = True
            await serving


def _bound(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {address.host} port {address.port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from None
    # Accepted sockets inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
