"""`python -m hf_penalty_beam`, which is what launchers take."""

from .cli import run

run()
