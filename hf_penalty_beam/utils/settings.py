"""How settings are declared: frozen, validated, and saved as JSON."""

from functools import wraps
from typing import Annotated, Any, TypeVar, dataclass_transform

from pydantic import ConfigDict, Field, ValidationError
from pydantic.dataclasses import dataclass

from .errors import PenaltyBeamError

Weight = Annotated[float, Field(ge=0, le=1000)]
LogRatio = Annotated[float, Field(ge=-5, le=5)]
Class = TypeVar("Class")


@dataclass_transform(frozen_default=True)
def settings(cls: type[Class]) -> type[Class]:
    """Make `cls` a frozen pydantic dataclass that raises `PenaltyBeamError` for an invalid field."""
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    decorated: Any = dataclass(cls, frozen=True, config=config)
    validate = decorated.__init__

    @wraps(validate)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        try:
            validate(self, *args, **kwargs)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            raise PenaltyBeamError(f"{cls.__name__}: `{field}`: {first['msg']}.") from None

    decorated.__init__ = __init__
    return decorated
