"""Builds the editor into the wheel, so that an install from a git URL is whole."""

import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuildFrontend(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # In a checkout, `run` builds the editor whenever its source changes.
        if self.target_name == "wheel" and version != "editable":
            for command in (["npm", "ci"], ["npm", "run", "build"]):
                subprocess.run(command, cwd=Path(self.root, "frontend"), check=True)
