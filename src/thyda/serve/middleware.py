"""Access control, and limits on request size and concurrency."""

import hmac
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from thyda.serve.error_handling import build_error_response
from thyda.serve.request_body import BodyReader

MAX_TEXT_BODY_BYTES = 2 * 2**20
MAX_FILE_BODY_BYTES = 25 * 2**20
# Concurrent requests: those being received, queued or translated.
MAX_TEXT_REQUESTS = 128
MAX_FILE_REQUESTS = 8
FILE_ROUTE = "/translate_file"


@dataclass(frozen=True)
class AccessPolicy:
    keys: Sequence[str] = ()
    # The origins allowed by CORS.
    origins: Sequence[str] = ()
    # Whether the server listens only on a loopback address.
    is_local: bool = True

    def check_key(self, key: str | None) -> None:
        if not self.keys:
            return
        if not key:
            raise HTTPException(400, "this server requires an api_key")
        if not any(hmac.compare_digest(str(key).encode(), valid_key.encode()) for valid_key in self.keys):
            raise HTTPException(403, "invalid API key")


def _is_localhost_or_ip(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or name.endswith(".localhost") or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


class RequestLimitMiddleware:
    """Rejects a request before its body is read, or as soon as the body exceeds the size limit."""

    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self._app = app
        self._access = access
        # The POST requests in progress, keyed by whether the route is FILE_ROUTE.
        self._readers: dict[bool, set[BodyReader]] = {True: set(), False: set()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_file = scope["path"].rstrip("/") == FILE_ROUTE
        is_post = scope["method"] == "POST"
        headers = Headers(scope=scope)
        reader = BodyReader(receive, MAX_FILE_BODY_BYTES if is_file else MAX_TEXT_BODY_BYTES)
        try:
            reader.check_size(int(headers.get("content-length", 0)))
            self._check_origin(headers, is_post)
            if is_post:
                self._acquire_slot(reader, is_file)
        except HTTPException as error:
            return await build_error_response(error)(scope, receive, send)
        try:
            await self._app(scope, reader.receive if is_post else receive, send)
        finally:
            self._readers[is_file].discard(reader)

    def _acquire_slot(self, reader: BodyReader, is_file: bool) -> None:
        readers = self._readers[is_file]
        is_full = len(readers) >= (MAX_FILE_REQUESTS if is_file else MAX_TEXT_REQUESTS)
        if is_full and not any(other.expire_if_stalled() for other in readers):
            raise HTTPException(429, "the server is busy; try again shortly", {"Retry-After": "1"})
        readers.add(reader)

    def _check_origin(self, headers: Headers, is_post: bool) -> None:
        """Check Host and Origin against DNS rebinding and cross-site requests from the user's browser."""
        host = headers.get("host", "localhost")
        origin = headers.get("origin")
        allowed = self._access.origins
        same_origins = {f"http://{host}", f"https://{host}"}
        if self._access.is_local and not _is_localhost_or_ip(host) and same_origins.isdisjoint(allowed):
            raise HTTPException(
                403, f"host {host} is not allowed; use localhost, or add it with --allow-origin"
            )
        # Browser extensions have other URL schemes, and are trusted because the user installed them.
        is_web_origin = origin is not None and (origin.startswith("http") or origin == "null")
        if is_post and is_web_origin and origin not in {*same_origins, *allowed} and "*" not in allowed:
            raise HTTPException(403, f"origin {origin} is not allowed; add it with --allow-origin")
