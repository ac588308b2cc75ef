PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Python compiles the few modules that it imports sooner than pip compiles them all, if it may keep them.
unexport PYTHONDONTWRITEBYTECODE
PIP := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check
TORCH := torch==2.13.0
SPEED := $(BIN)/python examples/benchmarks/speed.py
KERNELS := $(wildcard hf_penalty_beam/runtime/cpu/*.[ch])  # Installing compiles them.

.PHONY: demo test test-all check speed gpu

demo: $(VENV)/.all
	$(BIN)/python examples/demo.py

check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: check
	$(BIN)/pytest -q -n 2

# Also needs Chromium and gettext on the PATH, and downloads t5-small.
test-all: test $(VENV)/.slow
	$(BIN)/pytest -q -m slow

# Rewrites the figures of docs/speed.md. DATA is a folder with the test files.
speed: $(VENV)/.bench
	$(SPEED) $(TESTBED) $(DATA)/pydocs.test.tsv --page docs/speed.md testbed
	$(SPEED) google-t5/t5-small $(DATA)/news-de.test.tsv --to de --lines 192 --probe 64 --singles 10 \
		--page docs/speed.md t5-small

# The CUDA tests, of which one fine-tunes in bf16 with the callback, and then the benchmark's tables.
# PAIRS is a file of English and German sentences.
gpu: $(VENV)/.dev $(VENV)/.bench
	$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'No CUDA device.')"
	$(BIN)/pytest -v tests/test_cuda.py
	$(SPEED) google-t5/t5-small $(PAIRS) --to de --dtype bfloat16 --sizes 64 128 256 --probe 512

# Without a GPU, take torch's CPU build from wherever it can be had: the CUDA one is gigabytes.
$(VENV)/.torch:
	$(PYTHON) -m venv $(VENV)
	nvidia-smi >/dev/null 2>&1 || $(PIP) $(TORCH)+cpu 2>/dev/null \
		|| $(PIP) --retries 1 --index-url https://download.pytorch.org/whl/cpu $(TORCH) \
		|| $(PIP) $(TORCH)
	touch $@

$(VENV)/.all $(VENV)/.bench $(VENV)/.dev $(VENV)/.slow: $(VENV)/.%: $(VENV)/.torch pyproject.toml $(KERNELS)
	$(PIP) -e ".[$*]"
	touch $@
