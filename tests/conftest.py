import hashlib
import os
import subprocess
import sys
from pathlib import Path

# Tiny models gain nothing from threads, and the tests run in several processes.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"

import pytest
import torch
import toy
import toy_lm
import transformers
from filelock import FileLock
from hypothesis import settings
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from hf_penalty_beam import Translator
from hf_penalty_beam.apps.cli import main
from hf_penalty_beam.utils.files import atomic_folder

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")
LANGUAGE_MODELS = (*toy_lm.FAMILIES, "trained-lm")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """No test reads or fills the user's cache."""
    os.environ["PENALTY_BEAM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def folder_of(pytestconfig):
    """The folder of a tiny model. It is kept in pytest's cache, for every process and later runs."""

    def folder_of(family):
        maker = toy_lm if family in LANGUAGE_MODELS else toy
        recipe = "".join(
            Path(one.__file__).read_text("utf-8") for one in dict.fromkeys([toy, maker])
        )
        digest = hashlib.sha256(
            f"{recipe}{toy.SEED}{transformers.__version__}".encode()
        ).hexdigest()
        folder = pytestconfig.cache.mkdir(f"models-{digest[:12]}") / f"model-{family}"
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                with atomic_folder(folder) as new:
                    toy.train_translator(new) if family == "trained" else maker.build(family, new)
        return folder

    return folder_of


@pytest.fixture(scope="session")
def load(folder_of):
    def load(family):
        folder = folder_of(family)
        kind = AutoModelForCausalLM if family in LANGUAGE_MODELS else AutoModelForSeq2SeqLM
        return kind.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)

    return load


@pytest.fixture(scope="session")
def trained(folder_of):
    return folder_of("trained")


@pytest.fixture(scope="session")
def translator(trained):
    return Translator.from_pretrained(trained, device="cpu")


@pytest.fixture(scope="session")
def lm_translator(folder_of):
    languages = {"source_lang": "en", "target_lang": "zh"}
    return Translator.from_pretrained(folder_of("trained-lm"), device="cpu", **languages)


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def cli(capfd):
    """Run the command in this process, and give its status, output and errors."""

    def cli(*arguments):
        capfd.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capfd.readouterr()

    return cli


@pytest.fixture(scope="session")
def python():
    """Run Python in new processes, and give its output. It must succeed."""

    def python(*arguments, processes=1, **options):
        launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        launcher = [*launcher, f"--nproc-per-node={processes}"] if processes > 1 else []
        command = [sys.executable, *launcher, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=280, **options)
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stdout

    return python
