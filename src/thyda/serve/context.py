"""The state that all routers share."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import Depends, Request

from thyda.serve.cancellation import CANCEL_EVENT
from thyda.serve.file_store import FileStore
from thyda.serve.middleware import MAX_FILE_REQUESTS, MAX_TEXT_REQUESTS, AccessPolicy
from thyda.translation.translator import Translator


class ServerContext:
    def __init__(self, translator: Translator, access: AccessPolicy) -> None:
        self.translator = translator
        self.access = access
        self.file_store = FileStore()
        # One thread for each request that the middleware admits, so that none waits behind a long one.
        self._executor = ThreadPoolExecutor(MAX_TEXT_REQUESTS + MAX_FILE_REQUESTS)

    async def run_in_thread[Result](
        self, request: Request, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Run `function` with a `CANCEL_EVENT` that is set when the client of `request` disconnects."""
        cancel_event = threading.Event()
        variables = contextvars.copy_context()
        variables.run(CANCEL_EVENT.set, cancel_event)
        watcher = asyncio.create_task(_wait_for_disconnect(request))
        watcher.add_done_callback(lambda _: cancel_event.set())
        try:
            # A cancelled request keeps its slot until its thread returns, which bounds the thread count.
            return await asyncio.wrap_future(self._executor.submit(variables.run, function, *arguments))
        finally:
            watcher.cancel()

    def close(self) -> None:
        self.translator.close()
        self._executor.shutdown(wait=False, cancel_futures=True)


async def _wait_for_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


# A coroutine, because FastAPI runs a synchronous dependency in its thread pool.
async def _get_context(request: Request) -> ServerContext:
    context: ServerContext = request.app.state.context
    return context


ContextDependency = Annotated[ServerContext, Depends(_get_context)]
