"""Compile the kernels. The installer runs this file, so it imports nothing of the package.

python -m hf_penalty_beam.models.runtime.cpu.build
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

FOLDER = Path(__file__).parent
_AVX512 = ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma"]
# Each build needs more CPU features than the one before. The default one runs anywhere.
X86_FLAGS = {
    "default": [],
    "avx2": ["-mavx2", "-mfma"],
    "avx512": _AVX512,
    "avx512bf16": [*_AVX512, "-mavx512vnni", "-mavx512bf16"],
}
_FLAGS = ["-O3", "-shared", "-fPIC", "-ffp-contract=fast", "-fno-math-errno", "-fno-trapping-math"]


def library_path(instructions: str) -> Path:
    """The file's name includes a checksum of the sources, so that a stale library is never loaded."""
    checksum = zlib.crc32(b"".join(file.read_bytes() for file in sorted(FOLDER.glob("*.[ch]"))))
    return FOLDER / f"kernels-{platform.machine()}-{instructions}-{checksum:08x}.so"


def builds_for(machine: str) -> dict[str, list[str]]:
    """The compiler flags of each build for this machine. Windows and the BSDs call x86-64 AMD64."""
    return X86_FLAGS if machine.lower() in ("x86_64", "amd64") else {"default": []}


def wheel_tag(system: str) -> str:
    """The wheel's tag, from `sysconfig`'s platform name. The kernels work with any version of Python."""
    if system.startswith("macosx"):
        # The kernels suit one architecture only. From macOS 11 on, pip knows no minor versions.
        major, _, minor = system.split("-")[1].partition(".")
        machine = platform.machine()
        is_old = major == "10" and machine != "arm64"
        system = f"macosx-{f'10.{minor}' if is_old else f'{max(11, int(major))}.0'}-{machine}"
    return "py3-none-" + system.replace("-", "_").replace(".", "_")


def compile_to(path: Path, flags: list[str]) -> None:
    """Raises `OSError` without a compiler, and `CalledProcessError` if it fails."""
    found = next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")
    compiler, sources = shlex.split(os.environ.get("CC", found)), sorted(FOLDER.glob("*.c"))
    if sys.platform == "win32" and flags:  # There GCC does not align the stack for wide vectors.
        flags = [*flags, "-Wa,-muse-unaligned-vector-move"]
    unfinished = path.with_suffix(f".{os.getpid()}")
    command: list[str | Path] = [*compiler, *_FLAGS, *flags, *sources, "-lm", "-o", unfinished]
    # OpenMP shares torch's threads. On macOS, a second copy of it would abort the process.
    if sys.platform != "linux" or subprocess.run([*command, "-fopenmp"]).returncode:
        subprocess.run([*command, "-fopenmp-simd"], check=True)
    unfinished.replace(path)


def build() -> list[Path]:
    """Compile the libraries for this machine and return their paths: none without GCC or Clang."""
    built = []
    for name, flags in builds_for(platform.machine()).items():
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
