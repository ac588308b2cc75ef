"""Put the compiled CPU kernels in a wheel, or beside the sources of an editable install."""

import runpy
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Kernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        script = Path(self.root, "hf_penalty_beam/models/runtime/cpu/build.py")
        module = runpy.run_path(str(script))
        libraries = module["build"]()
        if libraries and version != "editable":
            build_data["artifacts"] += [
                path.relative_to(self.root).as_posix() for path in libraries
            ]
            build_data.update(pure_python=False, tag=module["wheel_tag"](sysconfig.get_platform()))
