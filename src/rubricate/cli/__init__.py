"""The `rubricate` command."""

import sys
from importlib import import_module

from rubricate.cli.app import app
from rubricate.errors import StudyError, disk_problem

# In the order of `--help`.
for _module in ("start", "spend", "sample", "measure", "follow", "verify", "browser"):
    import_module(f"{__name__}.{_module}")


def main() -> None:
    # A row may hold characters that the terminal's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except StudyError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(disk_problem(error))
