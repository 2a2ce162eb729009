"""The web interface and the API documentation."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from thyda.pages import render_template
from thyda.serve.context import ContextDependency

PAGE_DIRECTORY = Path(__file__).parents[1] / "page"
PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'"}
DOCUMENTATION_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'"
}

router = APIRouter(include_in_schema=False)


@router.get("/")
async def get_index_page() -> Response:
    return FileResponse(PAGE_DIRECTORY / "index.html", headers=PAGE_HEADERS)


@router.get("/docs")
async def get_api_documentation(request: Request, context: ContextDependency) -> Response:
    examples = {"q": "Hello", **context.translator.directions[0]._asdict()}
    if context.access.keys:
        examples["api_key"] = ""
    html = render_template("api.html", api=request.app.openapi(), examples=examples)
    return HTMLResponse(html, headers=DOCUMENTATION_HEADERS)
