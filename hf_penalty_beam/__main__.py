"""`python -m hf_penalty_beam`, which is what launchers take."""

from .apps.cli import run

run()
