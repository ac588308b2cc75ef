"""Whether a stored translation is safe to reuse."""

from ...text.checks.codes import keeps_codes as keeps_codes
