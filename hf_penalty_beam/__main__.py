"""`python -m hf_penalty_beam`, which is what launchers take."""

import sys

from .cli import main

sys.exit(main())
