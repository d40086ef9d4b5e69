"""rubricate itself, as a source tree that pip can install, and the versions that it needs."""

import json
import shutil
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import rubricate
from rubricate.files import write_text

PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "rubricate"
version = "{version}"
license = "MIT"
requires-python = "{python}"
dependencies = {dependencies}

[project.scripts]
rubricate = "rubricate.cli:main"

[tool.hatch.build]
ignore-vcs = true

[tool.hatch.build.targets.wheel]
packages = ["src/rubricate"]

[tool.hatch.build.targets.wheel.force-include]
"workflow" = "rubricate/bundled/workflow"
"envs" = "rubricate/bundled/envs"
"pyproject.toml" = "rubricate/bundled/pyproject.toml"
"LICENSE" = "rubricate/bundled/LICENSE"
"""


def copy_software(package: Path) -> None:
    """The example study stays behind, since its data is not this study's."""
    software, bundle = package / "software", rubricate.BUNDLE
    project = tomllib.loads((bundle / "pyproject.toml").read_text("utf-8"))["project"]
    skipped = shutil.ignore_patterns("__pycache__", "bundled", ".*")
    folders = {"src/rubricate": Path(rubricate.__file__).parent}
    for name, source in (folders | {name: bundle / name for name in ("workflow", "envs")}).items():
        shutil.copytree(source, software / name, ignore=skipped, copy_function=shutil.copyfile)
    shutil.copyfile(bundle / "LICENSE", software / "LICENSE")
    text = PYPROJECT.format(
        version=rubricate.__version__,
        python=project["requires-python"],
        dependencies=json.dumps(project["dependencies"], indent=4),
    )
    write_text(software / "pyproject.toml", text)
    pins = _installed(project["dependencies"])
    write_text(package / "requirements.txt", "".join(f"{n}=={pins[n]}\n" for n in sorted(pins)))


def _installed(dependencies: list[str]) -> dict[str, str]:
    """Only what rubricate needs, and by name alone: `pip freeze` would show local paths."""
    pins: dict[str, str] = {}
    waiting, seen = [(text, "") for text in dependencies], set()
    while waiting:
        text, extra = waiting.pop()
        needed = Requirement(text)
        if needed.marker and not needed.marker.evaluate({"extra": extra}):
            continue
        name = canonicalize_name(needed.name)
        for own in ("", *needed.extras):
            if (name, own) not in seen:
                seen.add((name, own))
                installed = distribution(name)
                pins[name] = installed.version
                waiting += [(one, own) for one in installed.requires or ()]
    return pins
