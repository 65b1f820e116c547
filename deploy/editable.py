"""Build hook: the repository root is the package, so an editable install links to its parts."""

import shutil
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class EditableLinks(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            links = Path(self.root) / ".editable" / "fedsiege"
            shutil.rmtree(links, ignore_errors=True)
            links.mkdir(parents=True)
            for part in self.build_config.target_config["only-include"]:
                (links / part).symlink_to(Path("../..") / part)
