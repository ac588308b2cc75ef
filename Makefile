PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Python compiles the few modules that it imports sooner than pip compiles them all, if it may keep them.
unexport PYTHONDONTWRITEBYTECODE
PIP := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check
TORCH := torch==2.13.0
SPEED := $(BIN)/python examples/benchmarks/speed.py
CHAT := HuggingFaceTB/SmolLM2-135M-Instruct
KERNELS := $(wildcard hf_penalty_beam/models/runtime/cpu/*.[ch])  # Installing compiles them.

.PHONY: demo test test-all check figures results speed gpu

demo: $(VENV)/.all
	$(BIN)/python examples/demo.py

check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: check
	$(BIN)/pytest -q -n 2

# Also needs Chromium, gettext and llama-server on the PATH, and downloads t5-small.
# TESTBED_LM and HISTORIES name folders for the tests of a served testbed-lm and of real projects' commits.
test-all: test $(VENV)/.slow
	$(BIN)/pytest -q -m slow -n 2
	$(if $(HISTORIES),$(BIN)/pytest -q -m slow tests/apps/sync/test_replay.py --histories $(HISTORIES))

# Rewrites docs/results.md and the tables of docs/speed.md. RUN is the folder of the testbed's checkpoints,
# and DATA that of the corpora. SHAPES takes 4 GB.
figures: results speed

results: $(VENV)/.bench
	$(BIN)/python examples/benchmarks/results.py $(RUN) $(DATA) --lm $(TESTBED_LM) --cut $(TESTBED_CUT) \
		--links $(LINKS) $(if $(WORK),--work $(WORK)) -o docs/results.md

TESTBED ?= $(shell ls -d $(RUN)/checkpoint-* | sort -V | tail -1)
OPUS ?= Helsinki-NLP/opus-mt-en-zh
SHAPES ?= $(VENV)/shapes
PAGE := --page docs/speed.md
speed: $(VENV)/.bench
	$(SPEED) $(OPUS) $(DATA)/pydocs.test.tsv --to zh --lines 600 --probe 96 --singles 20 $(PAGE) opus
	$(SPEED) $(TESTBED) $(DATA)/pydocs.test.tsv --turns 3 --parts bulk alone process $(PAGE) testbed
	$(SPEED) $(TESTBED_LM) $(DATA)/pydocs.test.tsv --to zh --lines 500 --probe 96 $(PAGE) testbed-lm
	$(SPEED) $(CHAT) $(DATA)/news-fr.test.tsv --to fr --lines 32 --sizes 16 32 --singles 3 $(PAGE) SmolLM2
	$(SPEED) google-t5/t5-small $(DATA)/news-de.test.tsv --to de --lines 128 --probe 64 --sizes 32 64 \
		--singles 8 $(PAGE) t5-small
	$(SPEED) google/flan-t5-base $(DATA)/news-de.test.tsv --to de --lines 32 --sizes 16 32 --singles 3 \
		$(PAGE) flan-t5-base
	$(BIN)/python examples/benchmarks/shapes.py $(TESTBED_LM) $(SHAPES)/large
	$(SPEED) $(SHAPES)/large $(DATA)/tatoeba.test.tsv --to zh --dtype bfloat16 --lines 4 --length 12 \
		--parts process $(PAGE) large
	$(SPEED) $(OPUS) $(DATA)/pydocs.test.tsv --to zh --parts no-avx2 $(PAGE) no-avx2

# The CUDA tests, of which one fine-tunes in bf16 with the callback, and then the benchmark's tables.
# PAIRS is a file of English and German sentences.
gpu: $(VENV)/.dev $(VENV)/.bench
	$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'No CUDA device.')"
	$(BIN)/pytest -v tests/test_cuda.py
	$(SPEED) google-t5/t5-small $(PAIRS) --to de --dtype bfloat16 --sizes 64 128 256 --probe 512
	$(SPEED) $(CHAT) $(PAIRS) --to de --dtype bfloat16 --lines 512 --sizes 64 128 --probe 256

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
