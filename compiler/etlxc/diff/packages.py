"""Give a revision the JavaScript packages of the working tree, since git does not hold them."""

import json
import shutil
from pathlib import Path

from etlxc.diff.revisions import RevisionError


def lend_packages(folder: Path, copy: Path, suffixes: tuple[str, ...]) -> None:
    installed, wanted = folder / "node_modules", _dependencies(copy)
    if not (wanted and installed.is_dir()) or (copy / "node_modules").exists():
        return
    here = _dependencies(folder)
    for name, version in wanted.items():
        if here.get(name) != version:
            raise RevisionError(
                f"a revision needs {name} {version}, and node_modules is for another version: "
                "compile each side with its own packages, and compare the two plans"
            )

    def unwanted(parent: str, names: list[str]) -> list[str]:
        files = (name for name in names if not Path(parent, name).is_dir())
        return ["@dataform", *(name for name in files if not name.endswith(suffixes))]

    shutil.copytree(installed, copy / "node_modules", symlinks=True, ignore=unwanted)


def _dependencies(folder: Path) -> dict[str, object]:
    """Less Dataform's own compiler, which is never loaded."""
    try:
        listed = json.loads((folder / "package.json").read_bytes())["dependencies"].items()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}
    return {name: version for name, version in listed if not name.startswith("@dataform/")}
