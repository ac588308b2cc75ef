"""The one exception that users need to catch."""


class PenaltyBeamError(ValueError):
    """An input or a setting that cannot be used. The message names the cause and the cure."""
