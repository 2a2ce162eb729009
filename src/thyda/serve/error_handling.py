"""Converting exceptions to error responses, and logging them without users' text."""

import asyncio
import logging
import traceback

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from thyda.progress import log_info


def build_error_response(error: Exception) -> Response:
    """The response for a client's error."""
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 400)


def discard_library_logs() -> None:
    """Parsers quote their input in log records and warnings. Uvicorn has its own handlers."""
    logging.basicConfig(handlers=[logging.NullHandler()], force=True)
    logging.captureWarnings(True)


class ServerErrorMiddleware:
    """Handles what would otherwise reach Uvicorn, which logs the exception's message."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        has_response_started = False

        async def send_message(message: Message) -> None:
            nonlocal has_response_started
            has_response_started = True
            await send(message)

        try:
            return await self._app(scope, receive, send_message)
        except asyncio.CancelledError:
            # Uvicorn cancels a request only at the shutdown deadline.
            response = JSONResponse({"error": "the server is shutting down"}, 503)
        # A panic in a Rust extension is not an Exception.
        except BaseException as error:
            stack = "".join(traceback.format_tb(error.__traceback__))
            log_info(f"Internal server error:\n{stack}{type(error).__name__} (message omitted for privacy)")
            response = JSONResponse({"error": "internal server error"}, 500)
        if not has_response_started:
            await response(scope, receive, send)
