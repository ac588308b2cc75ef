"""Compile the kernels. The installer runs this file, so it imports nothing of the package.

python -m hf_penalty_beam.runtime.cpu.build
"""

import os
import platform
import shlex
import subprocess
import sys
import zlib
from pathlib import Path

FOLDER = Path(__file__).parent
# By torch's name for each. Any processor runs the default one.
X86_FLAGS = {
    "default": [],
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma"],
}
_FLAGS = ["-O3", "-shared", "-fPIC", "-ffp-contract=fast", "-fno-math-errno", "-fno-trapping-math"]


def library_path(instructions: str) -> Path:
    """The name has a checksum of the sources, so that a library of other sources is never loaded."""
    checksum = zlib.crc32(b"".join(file.read_bytes() for file in sorted(FOLDER.glob("*.[ch]"))))
    return FOLDER / f"kernels-{platform.machine()}-{instructions}-{checksum:08x}.so"


def compile_to(path: Path, flags: list[str]) -> None:
    """Raises `OSError` without a compiler, and `CalledProcessError` if it fails."""
    compiler, sources = shlex.split(os.environ.get("CC", "cc")), sorted(FOLDER.glob("*.c"))
    unfinished = path.with_suffix(f".{os.getpid()}")
    command: list[str | Path] = [*compiler, *_FLAGS, *flags, *sources, "-lm", "-o", unfinished]
    # OpenMP shares torch's threads. On macOS, a second copy of it would abort the process.
    if sys.platform != "linux" or subprocess.run([*command, "-fopenmp"]).returncode:
        subprocess.run([*command, "-fopenmp-simd"], check=True)
    unfinished.replace(path)


def build() -> list[Path]:
    """The libraries for this kind of machine. Without GCC or Clang there are none."""
    built = []
    for name, flags in (X86_FLAGS if platform.machine() == "x86_64" else {"default": []}).items():
        try:
            compile_to(library_path(name), flags)
            built.append(library_path(name))
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"The {name} CPU kernels were not built: {error}", file=sys.stderr)
    for outdated in set(FOLDER.glob("kernels-*.so")) - set(map(library_path, X86_FLAGS)):
        outdated.unlink()
    return built


if __name__ == "__main__":
    sys.exit(not build())
