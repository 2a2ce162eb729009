"""Assembling the ASGI application from its middleware, error handlers and routers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from thyda.errors import ThydaError
from thyda.serve.context import ServerContext
from thyda.serve.error_handling import ServerErrorMiddleware, build_error_response
from thyda.serve.middleware import AccessPolicy, RequestLimitMiddleware
from thyda.serve.routes import libretranslate, web
from thyda.serve.routes.libretranslate_schemas import ErrorResponse
from thyda.translation.translator import Translator


def create_app(translator: Translator, access: AccessPolicy) -> FastAPI:
    app = FastAPI(
        title="Thyda",
        version=version("thyda"),
        # FastAPI's documentation pages load third-party scripts.
        docs_url=None,
        redoc_url=None,
        lifespan=_manage_lifespan,
        responses={"4XX": {"model": ErrorResponse}},
    )
    app.state.context = ServerContext(translator, access)
    app.add_middleware(RequestLimitMiddleware, access=access)
    app.add_middleware(ServerErrorMiddleware)
    if access.origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=access.origins, allow_methods=["*"], allow_headers=["*"]
        )
    for error_class in (ThydaError, ClientDisconnect, HTTPException):
        app.add_exception_handler(error_class, _handle_client_error)
    app.include_router(libretranslate.router)
    app.include_router(web.router)
    app.mount("/page", StaticFiles(directory=web.PAGE_DIRECTORY))
    return app


@asynccontextmanager
async def _manage_lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    app.state.context.close()


async def _handle_client_error(request: Request, error: Exception) -> Response:
    return build_error_response(error)
