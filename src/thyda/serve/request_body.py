"""Reading a request body under a size limit and a timeout."""

import asyncio
import time

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

# The timeout expires when the body is this far behind the minimum rate, so a slow trickle also expires.
READ_TIMEOUT_SECONDS = 20
MIN_BYTES_PER_SECOND = 8 * 2**10
# The shorter timeout that applies when another request needs the slot.
BUSY_READ_TIMEOUT_SECONDS = 3


class BodyReader:
    """Wraps an ASGI `receive`. It raises HTTPException with status 413 or 408."""

    def __init__(self, receive: Receive, max_bytes: int) -> None:
        self._receive = receive
        self._max_bytes = max_bytes
        self._received_bytes = 0
        self._is_complete = False
        # The time up to which the received bytes sustain MIN_BYTES_PER_SECOND. It is never in the future.
        self._progress_time = time.monotonic()
        # Set only during a read.
        self._timeout: asyncio.Timeout | None = None

    def check_size(self, byte_count: int) -> None:
        if byte_count > self._max_bytes:
            raise HTTPException(413, f"the request body exceeds the limit of {self._max_bytes >> 20} MB")

    def expire_if_stalled(self) -> bool:
        """Expire a read that has exceeded BUSY_READ_TIMEOUT_SECONDS, and return whether there was one."""
        if not self._timeout or self._timeout.expired() or self._lag_seconds < BUSY_READ_TIMEOUT_SECONDS:
            return False
        self._timeout.reschedule(0)
        self._timeout = None
        return True

    async def receive(self) -> Message:
        if self._is_complete:
            return await self._receive()
        try:
            async with asyncio.timeout(READ_TIMEOUT_SECONDS - self._lag_seconds) as self._timeout:
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, "timed out reading the request body", {"Connection": "close"}) from None
        finally:
            self._timeout = None
        byte_count = len(message.get("body", b""))
        self._progress_time = min(time.monotonic(), self._progress_time + byte_count / MIN_BYTES_PER_SECOND)
        self._is_complete = not message.get("more_body", False)
        self._received_bytes += byte_count
        self.check_size(self._received_bytes)
        return message

    @property
    def _lag_seconds(self) -> float:
        return time.monotonic() - self._progress_time
