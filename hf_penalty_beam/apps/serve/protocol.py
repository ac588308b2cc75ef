"""LibreTranslate's requests and answers."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field, ValidationError, WithJsonSchema
from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.requests import Request

from ...utils.errors import PenaltyBeamError

MAX_ALTERNATIVES = 10
_MOST_FIELDS = 10_000
Fields = TypeVar("Fields", bound=BaseModel)


class DetectFields(BaseModel):
    q: str = Field(description="A text.", examples=["How old are you?"])
    api_key: str | None = None


class _Common(BaseModel):
    source: str = Field(max_length=35, description="A language code, or auto.", examples=["en"])
    target: str = Field(max_length=35, description="A language code.", examples=["zh"])
    api_key: str | None = None


class TextFields(_Common):
    q: str | list[str] = Field(description="A text, or several.", examples=["Hello."])
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, le=MAX_ALTERNATIVES, description="How many more to give.")


class FileFields(_Common, arbitrary_types_allowed=True):
    file: Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]
    format: str | None = Field(
        None, max_length=35, description="In place of the one that the suffix tells."
    )
    encoding: str | None = Field(None, max_length=35, description="Of a file that declares none.")
    column: str | None = Field(
        None, max_length=999, description="Of a table, the one to translate."
    )


class Detected(BaseModel):
    language: str
    confidence: float = Field(description="From 0 to 100.")


class Translated(BaseModel):
    translatedText: str | list[str]
    alternatives: list[str] | list[list[str]] | None = None
    detectedLanguage: Detected | list[Detected] | None = None


class TranslatedFile(BaseModel):
    translatedFileUrl: str


class Named(BaseModel):
    code: str
    name: str


class Language(Named):
    targets: list[str]


class Frontend(BaseModel):
    """What LibreTranslate's apps ask before they draw their page."""

    keyRequired: bool
    apiKeys: bool
    charLimit: int
    language: dict[Literal["source", "target"], Named]
    supportedFilesFormat: list[str]
    filesTranslation: bool = True
    suggestions: bool = False
    frontendTimeout: int = 500  # Milliseconds without a keystroke, after which they translate.


class Error(BaseModel):
    error: str


def body_schema(kind: type[BaseModel], *media_types: str) -> dict[str, Any]:
    """For OpenAPI. FastAPI cannot itself read a route's fields from both JSON and a form."""
    content = {name: {"schema": kind.model_json_schema()} for name in media_types}
    return {"requestBody": {"required": True, "content": content}}


async def read_fields(request: Request, max_bytes: int) -> dict[str, Any]:
    """From the query string, and from JSON or a form."""
    media_type, body = request.headers.get("content-type", "").lower(), await request.body()
    try:
        if "json" in media_type:
            fields = from_json(body.removeprefix("\ufeff".encode()))
        elif media_type.startswith("multipart/"):
            form = await request.form(max_files=1, max_part_size=max_bytes)
            fields = _gathered(form.multi_items())
        else:
            fields = _form(body)
        return {**_form(request.scope["query_string"]), **fields}
    except (ValueError, TypeError) as error:
        raise PenaltyBeamError(
            "Invalid request: send a JSON object or a form, in UTF-8."
        ) from error


def _form(data: bytes) -> dict[str, Any]:
    # Starlette would read unescaped UTF-8, as `curl -d` sends it, as Latin-1.
    return _gathered(parse_qsl(data.decode(), True, errors="strict", max_num_fields=_MOST_FIELDS))


def _gathered(items: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    texts = [value for name, value in items if name == "q"]
    return dict(items) | ({"q": texts} if len(texts) > 1 else {})


def validated(kind: type[Fields], fields: dict[str, Any]) -> Fields:
    """Clients send an option that is not set as null, or as an empty string."""
    given = {
        name: value for name, value in fields.items() if name == "q" or value not in (None, "")
    }
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise PenaltyBeamError(f"Invalid request: {first['loc'][0]}: {first['msg']}.") from error
