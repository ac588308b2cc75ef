"""Input past these limits is refused."""

from .errors import PenaltyBeamError

MAX_LINE_CHARACTERS = 1_000_000
MAX_DOCUMENT_BYTES = 64 << 20  # For files that are read whole. Lines, tables and TMX are streamed.
MAX_NESTING = 100  # The depth of XML, JSON and YAML.
MAX_BEAMS = 256
MAX_PROFILE_BYTES = 1 << 20
MAX_QTABLE_BYTES = 2 << 30


def check_beams(beams: int) -> None:
    if not 1 <= beams <= MAX_BEAMS:
        raise PenaltyBeamError(f"The number of beams must be from 1 to {MAX_BEAMS}, not {beams}.")


def check_checkpoints(count: int) -> None:
    if count < 1:
        raise PenaltyBeamError(f"The number of checkpoints must be 1 or more, not {count}.")
