PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
TORCH := torch==2.13.0
KERNELS := $(wildcard hf_penalty_beam/runtime/cpu/*.[ch])  # Installing compiles them.

.PHONY: demo test test-all check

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

# Without a GPU, take torch's CPU build from wherever it can be had: the CUDA one is gigabytes.
$(VENV)/.torch:
	$(PYTHON) -m venv $(VENV)
	nvidia-smi >/dev/null 2>&1 || $(PIP) $(TORCH)+cpu 2>/dev/null \
		|| $(PIP) --retries 1 --index-url https://download.pytorch.org/whl/cpu $(TORCH) \
		|| $(PIP) $(TORCH)
	touch $@

$(VENV)/.all $(VENV)/.dev $(VENV)/.slow: $(VENV)/.%: $(VENV)/.torch pyproject.toml $(KERNELS)
	$(PIP) -e ".[$*]"
	touch $@
