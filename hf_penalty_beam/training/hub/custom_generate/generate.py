"""Penalised beam search, for `model.generate(..., trust_remote_code=True)`."""

from hf_penalty_beam import hub_generate

generate = hub_generate
