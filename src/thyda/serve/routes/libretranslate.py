"""The LibreTranslate API. A route's name determines its OpenAPI operation id, so it must not change."""

from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from thyda.documents.registry import SUFFIXES, detect_format
from thyda.errors import ThydaError
from thyda.serve.context import ContextDependency
from thyda.serve.middleware import FILE_ROUTE, MAX_FILE_BODY_BYTES
from thyda.serve.request_parsing import build_request_schema, parse_request
from thyda.serve.routes.libretranslate_operations import (
    MAX_CHARACTERS,
    detect_best_language,
    to_doubtful_sentences,
    translate_payload,
    translate_upload,
)
from thyda.serve.routes.libretranslate_schemas import (
    DetectedLanguage,
    DetectRequest,
    LanguageInfo,
    TranslateFileRequest,
    TranslateFileResponse,
    TranslateRequest,
    TranslateResponse,
)
from thyda.text.languages import get_language

MEDIA_TYPES = ("application/json", "application/x-www-form-urlencoded")
DEBOUNCE_MS = 250

router = APIRouter()


@router.post(
    "/translate",
    name="translate",
    response_model_exclude_none=True,
    openapi_extra=build_request_schema(TranslateRequest, *MEDIA_TYPES),
)
async def translate_text(request: Request, context: ContextDependency) -> TranslateResponse:
    """Translate a text, or a list of texts. If source is auto, each text is detected by itself."""
    payload = await parse_request(request, TranslateRequest)
    return await context.run_in_thread(request, translate_payload, context.translator, payload)


@router.post("/detect", name="detect", openapi_extra=build_request_schema(DetectRequest, *MEDIA_TYPES))
async def detect_language(request: Request, context: ContextDependency) -> list[DetectedLanguage]:
    """Detect a text's language, which may be one that the server does not translate."""
    payload = await parse_request(request, DetectRequest)
    return [await context.run_in_thread(request, detect_best_language, context.translator, payload.q)]


@router.post(
    FILE_ROUTE,
    response_model_exclude_none=True,
    openapi_extra=build_request_schema(TranslateFileRequest, "multipart/form-data"),
)
async def translate_file(request: Request, context: ContextDependency) -> TranslateFileResponse:
    """Translate a document, preserving its structure."""
    payload = await parse_request(request, TranslateFileRequest)
    if not isinstance(payload.file, UploadFile):
        raise ThydaError("file must be sent as multipart/form-data")
    path = PurePosixPath((payload.file.filename or "").replace("\\", "/"))
    if path.suffix.lower() not in SUFFIXES:
        raise ThydaError(f"unsupported file suffix '{path.suffix}'; send one of {' '.join(SUFFIXES)}")
    data = await payload.file.read()
    await request.close()
    output, report = await context.run_in_thread(
        request, translate_upload, context.translator, data, detect_format(path.name), payload
    )
    assert report.direction
    key = context.file_store.add(f"{path.stem}.{report.direction.target}{path.suffix}", output)
    return TranslateFileResponse(
        translatedFileUrl=str(request.url_for("download_file", name=key)),
        source=report.direction.source,
        target=report.direction.target,
        unchanged=output == data,
        doubtfulSentences=to_doubtful_sentences(report) or None,
        untranslated=report.untranslated or None,
    )


@router.get("/download_file/{name}", response_class=Response)
async def download_file(name: str, context: ContextDependency) -> Response:
    """Download a translated document."""
    if not (file := context.file_store.get(name)):
        raise HTTPException(404, "the file does not exist, or has expired")
    headers = {
        # As an attachment, a translated HTML file cannot run scripts in this origin.
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
        "Cache-Control": "no-store",
    }
    return Response(file.data, headers=headers, media_type="application/octet-stream")


@router.get("/languages", name="languages")
@router.post("/languages", include_in_schema=False)
async def list_languages(context: ContextDependency) -> list[LanguageInfo]:
    """List the languages, each with its target languages."""
    directions = context.translator.directions
    return [
        LanguageInfo(
            code=code,
            name=get_language(code).name,
            targets=[target for source, target in directions if source == code],
        )
        for code in context.translator.languages
    ]


@router.get("/frontend/settings", name="frontend_settings")
async def get_frontend_settings(context: ContextDependency) -> dict[str, Any]:
    """Get the limits and defaults for a web client."""
    default_languages = context.translator.directions[0]._asdict()
    return {
        "charLimit": MAX_CHARACTERS,
        "frontendTimeout": DEBOUNCE_MS,
        "apiKeys": bool(context.access.keys),
        "keyRequired": bool(context.access.keys),
        "suggestions": False,
        "filesTranslation": True,
        "fileSizeLimit": MAX_FILE_BODY_BYTES,
        "supportedFilesFormat": list(SUFFIXES),
        "language": {
            side: {"code": code, "name": get_language(code).name} for side, code in default_languages.items()
        },
    }


@router.get("/health", name="health")
async def check_health() -> dict[str, str]:
    """Check that the server is running."""
    return {"status": "ok"}


@router.post("/suggest", include_in_schema=False)
async def reject_suggestion() -> None:
    raise HTTPException(403, "suggestions are disabled on this server")
