"""Binding the socket and running the server until it is interrupted."""

import ipaddress
import socket
from collections.abc import Sequence
from contextlib import suppress

import uvicorn

from thyda.errors import ThydaError
from thyda.progress import log_info
from thyda.serve.app import create_app
from thyda.serve.error_handling import discard_library_logs
from thyda.serve.middleware import AccessPolicy
from thyda.translation.translator import Translator

SHUTDOWN_TIMEOUT_SECONDS = 30


def run_server(
    translator: Translator, host: str, port: int, keys: Sequence[str], origins: Sequence[str]
) -> None:
    """Return by the shutdown deadline, even if a worker thread is still running."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ThydaError(
            f"cannot listen on {host}:{port} ({error.strerror}); choose another --port"
        ) from None
    # Without this, each response's second packet waits 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    is_local = ipaddress.ip_address(address).is_loopback
    app = create_app(translator, AccessPolicy(keys, [origin.rstrip("/") for origin in origins], is_local))
    if not is_local and not keys:
        log_info("The server accepts unauthenticated requests from the network; restrict it with --api-keys.")
    log_info(f"Serving on http://{f'[{address}]' if ':' in address else address}:{port}")
    discard_library_logs()
    # There is no access log, since a query string may contain a user's text.
    config = uvicorn.Config(
        app, access_log=False, log_level="warning", timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
