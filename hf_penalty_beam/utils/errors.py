"""The one exception that users need to catch."""

from typing import NoReturn


class PenaltyBeamError(ValueError):
    """An input or a setting that cannot be used. The message names the cause and the cure."""


def refuse(argument: str) -> NoReturn:
    raise PenaltyBeamError(f"This search cannot honour `{argument}`: leave it unset.")
