"""How settings are declared: frozen, validated, and saved as JSON."""

from typing import Annotated

from pydantic import ConfigDict, Field

STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)
Weight = Annotated[float, Field(ge=0, le=1000)]
LogRatio = Annotated[float, Field(ge=-5, le=5)]
