"""The one exception that users need to catch, and its kinds."""

from typing import NoReturn


class PenaltyBeamError(ValueError):
    """Raised for an input or a setting that cannot be used.

    The message names the cause and how to fix it. This is a `ValueError`, and takes its arguments.
    """


class EndpointError(PenaltyBeamError):
    """The server behind an endpoint cannot translate, whatever the text."""


def refuse_generate_argument(argument: str) -> NoReturn:
    """Raise the error for a `generate` argument that the penalty search does not support."""
    raise PenaltyBeamError(f"This search cannot honour `{argument}`: leave it unset.")
