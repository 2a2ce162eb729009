"""Parsing a request's parameters from JSON, a form or the query string."""

import json
from typing import Any
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import BaseModel, Field, ValidationError, model_validator
from starlette.exceptions import HTTPException


class ApiRequest(BaseModel):
    api_key: str | None = Field(None, description="Required if the server has API keys.")

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, fields: Any) -> Any:
        """Clients send null or an empty string for a parameter that they do not set."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value not in (None, "")}


async def parse_request[Schema: ApiRequest](request: Request, schema: type[Schema]) -> Schema:
    """Validate a JSON body, or else the form and the query string, against `schema`, and check its key."""
    media_type = request.headers.get("content-type", "").lower()
    if "json" in media_type:
        try:
            fields = json.loads(await request.body())
            # A lone surrogate is valid JSON, but cannot be encoded as UTF-8.
            json.dumps(fields, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            raise HTTPException(400, "the body is not valid JSON") from None
    elif "urlencoded" in media_type:
        # `curl -d` sends UTF-8 unescaped, which Starlette would decode as Latin-1.
        try:
            form = parse_qsl((await request.body()).decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise HTTPException(400, "the form is not UTF-8 text") from None
        fields = {**request.query_params, **dict(form)}
    else:
        fields = {**request.query_params, **await request.form(max_files=1, max_part_size=2**30)}
    try:
        payload = schema.model_validate(fields)
    except ValidationError as error:
        first_error = error.errors()[0]
        field = first_error["loc"][0] if first_error["loc"] else "body"
        raise HTTPException(400, f"invalid request: {field}: {first_error['msg'].lower()}") from None
    request.app.state.context.access.check_key(payload.api_key)
    return payload


def build_request_schema(schema: type[BaseModel], *media_types: str) -> dict[str, Any]:
    """The OpenAPI request body, which FastAPI cannot infer for several `media_types`."""
    content = {media_type: {"schema": schema.model_json_schema()} for media_type in media_types}
    return {"requestBody": {"required": True, "content": content}}
