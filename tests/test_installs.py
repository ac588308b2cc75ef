"""The package as users get it, in new environments outside the checkout."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]
KERNELS = "from hf_penalty_beam.models.runtime.cpu.library import kernels; print(bool(kernels()))"
GENERATE = """
import transformers as hf
model = hf.AutoModelForSeq2SeqLM.from_pretrained("out", trust_remote_code=True)
tokenizer = hf.AutoTokenizer.from_pretrained("out")
output = model.generate(**tokenizer("cat.", return_tensors="pt"), trust_remote_code=True)
print(tokenizer.decode(output[0], skip_special_tokens=True), "hf_penalty_beam" in __import__("sys").modules)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout


def environment(folder, *requirements):
    run(sys.executable, "-m", "venv", folder / "env")
    programs = folder / "env/bin"
    # This build of torch, so that no CUDA one is fetched in its place.
    index = ["--extra-index-url", "https://download.pytorch.org/whl/cpu", "--retries", "0"]
    run(programs / "pip", "install", "--no-compile", f"torch=={torch.__version__}", *index)
    run(programs / "pip", "install", "--no-compile", *requirements)
    return programs


def test_a_wheel_with_the_newest_transformers(trained, tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    assert {"hf_penalty_beam/py.typed", "hf_penalty_beam/training/report/page.html"} < set(
        zipfile.ZipFile(wheel).namelist()
    )
    assert "-none-any" not in wheel.name
    programs = environment(tmp_path, wheel)
    assert run(programs / "python", "-c", KERNELS, cwd=tmp_path) == "True\n"
    assert (
        run(programs / "penalty-beam", "translate", "-m", trained, input="cat.\n", cwd=tmp_path)
        == "小猫。\n"
    )
    run(programs / "penalty-beam", "export", trained, "-o", "out", cwd=tmp_path)
    assert run(programs / "python", "-c", GENERATE, cwd=tmp_path) == "小猫。 True\n"


def test_a_wheel_builds_without_a_compiler(tmp_path):
    command = sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT
    run(*command, env=os.environ | {"CC": str(tmp_path / "absent")})
    (wheel,) = tmp_path.glob("*-none-any.whl")
    assert not any(name.endswith(".so") for name in zipfile.ZipFile(wheel).namelist())


def test_a_git_url_with_the_oldest_transformers(trained, tmp_path):
    oldest = re.search(r'"transformers>=([\d.]+)', (ROOT / "pyproject.toml").read_text())[1]
    programs = environment(
        tmp_path, f"hf-penalty-beam[dev] @ git+file://localhost{ROOT}", f"transformers=={oldest}"
    )
    assert (
        run(programs / "penalty-beam", "translate", "-m", trained, input="cat.\n", cwd=tmp_path)
        == "小猫。\n"
    )
    assert run(programs / "python", "-c", KERNELS, cwd=tmp_path) == "True\n"
    run(programs / "pytest", "-q", "-n", "2", ROOT / "tests", cwd=tmp_path)
