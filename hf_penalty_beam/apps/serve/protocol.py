"""LibreTranslate's requests and responses, and how a request's fields are read."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field, ValidationError, WithJsonSchema
from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.requests import Request

from ...utils.errors import PenaltyBeamError

MAX_ALTERNATIVES = 10
_MAX_FIELDS = 10_000
Fields = TypeVar("Fields", bound=BaseModel)


class DetectFields(BaseModel):
    q: str = Field(description="A text.", examples=["How old are you?"])
    api_key: str | None = None


class _TranslationFields(BaseModel):
    source: str = Field(max_length=35, description="A language code, or auto.", examples=["en"])
    target: str = Field(max_length=35, description="A language code.", examples=["zh"])
    api_key: str | None = None


class TextFields(_TranslationFields):
    q: str | list[str] = Field(description="A text, or several.", examples=["Hello."])
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, le=MAX_ALTERNATIVES, description="How many more to give.")


class FileFields(_TranslationFields, arbitrary_types_allowed=True):
    file: Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]
    format: str | None = Field(
        None, max_length=35, description="In place of the one that the suffix tells."
    )
    encoding: str | None = Field(None, max_length=35, description="Of a file that declares none.")
    column: str | None = Field(
        None, max_length=999, description="Of a table, the one to translate."
    )


class DetectedLanguage(BaseModel):
    language: str
    confidence: float = Field(description="From 0 to 100.")


class TextResponse(BaseModel):
    translatedText: str | list[str]
    alternatives: list[str] | list[list[str]] | None = None
    detectedLanguage: DetectedLanguage | list[DetectedLanguage] | None = None


class FileUrlResponse(BaseModel):
    translatedFileUrl: str


class NamedLanguage(BaseModel):
    code: str
    name: str


class ListedLanguage(NamedLanguage):
    targets: list[str]


class FrontendSettings(BaseModel):
    """The settings that LibreTranslate's client apps fetch when they start."""

    keyRequired: bool
    apiKeys: bool
    charLimit: int
    language: dict[Literal["source", "target"], NamedLanguage]
    supportedFilesFormat: list[str]
    filesTranslation: bool = True
    suggestions: bool = False
    frontendTimeout: int = 500  # Milliseconds without a keystroke, before an app translates.


class ErrorResponse(BaseModel):
    error: str


def body_schema(schema: type[BaseModel], *media_types: str) -> dict[str, Any]:
    """A route's OpenAPI request body. FastAPI cannot derive one for a route that takes JSON or a form."""
    content = {name: {"schema": schema.model_json_schema()} for name in media_types}
    return {"requestBody": {"required": True, "content": content}}


async def read_fields(request: Request, max_bytes: int) -> dict[str, Any]:
    """A request's fields: those of its JSON or form body, and those of its query string."""
    media_type, body = request.headers.get("content-type", "").lower(), await request.body()
    try:
        if "json" in media_type:
            fields = from_json(body.removeprefix("\ufeff".encode()))
        elif media_type.startswith("multipart/"):
            form = await request.form(max_files=1, max_part_size=max_bytes)
            fields = _as_fields(form.multi_items())
        else:
            fields = _parse_form(body)
        return {**_parse_form(request.scope["query_string"]), **fields}
    except (ValueError, TypeError) as error:
        raise PenaltyBeamError(
            "Invalid request: send a JSON object or a form, in UTF-8."
        ) from error


def _parse_form(data: bytes) -> dict[str, Any]:
    # Starlette would read unescaped UTF-8, as `curl -d` sends it, as Latin-1.
    return _as_fields(parse_qsl(data.decode(), True, errors="strict", max_num_fields=_MAX_FIELDS))


def _as_fields(items: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated `q` becomes a list. Of any other repeated field, the last value counts."""
    texts = [value for name, value in items if name == "q"]
    return dict(items) | ({"q": texts} if len(texts) > 1 else {})


def validated(schema: type[Fields], fields: dict[str, Any]) -> Fields:
    """Validate `fields`. Null and the empty string, which clients send for unset options, are dropped."""
    given = {
        name: value for name, value in fields.items() if name == "q" or value not in (None, "")
    }
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise PenaltyBeamError(f"Invalid request: {first['loc'][0]}: {first['msg']}.") from error
