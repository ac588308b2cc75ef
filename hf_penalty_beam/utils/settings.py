"""How settings are declared: frozen, validated, and saved as JSON."""

from functools import wraps
from typing import Annotated, Any, TypeVar, dataclass_transform

from pydantic import ConfigDict, Field, ValidationError
from pydantic.dataclasses import dataclass

from .errors import PenaltyBeamError

Weight = Annotated[float, Field(ge=0, le=1000)]
LogRatio = Annotated[float, Field(ge=-5, le=5)]
Class = TypeVar("Class")


def _first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}."


@dataclass_transform(frozen_default=True)
def settings(cls: type[Class]) -> type[Class]:
    """Make `cls` a frozen pydantic dataclass that raises `PenaltyBeamError` for an invalid field."""
    decorated: Any = dataclass(
        cls, frozen=True, config=ConfigDict(extra="forbid", allow_inf_nan=False)
    )
    validate = decorated.__init__

    @wraps(validate)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        try:
            validate(self, *args, **kwargs)
        except ValidationError as error:
            raise PenaltyBeamError(f"{cls.__name__}: {_first_problem(error)}") from None

    decorated.__init__ = __init__
    return decorated
