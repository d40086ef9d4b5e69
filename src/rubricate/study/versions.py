"""The stored version of a protocol that a config names."""

import json
from pathlib import Path
from typing import Any

from rubricate.errors import StudyError, listed

SHORT = 12
SHORTEST = 6


def find_version(root: Path, start: str) -> dict[str, Any]:
    """A record of `store/protocols/`, read here as plain JSON since the store rests on a study."""
    files = sorted((root / "store" / "protocols").glob("[!.]*.jsonl"))
    try:
        records = [json.loads(path.read_bytes()) for path in files]
    except ValueError:
        raise StudyError(f"a file in {files[0].parent} is damaged. Restore it from git.") from None
    records.sort(key=lambda record: record["at"])
    found = {r["fingerprint"]: r for r in records if r["fingerprint"].startswith(start.lower())}
    if len(found) == 1 and len(start) >= SHORTEST:
        return found.popitem()[1]
    if found:
        raise StudyError(f"give more of the fingerprint: {listed([f[:SHORT] for f in found])}.")
    known = [f"{record['fingerprint'][:SHORT]} ({record['name']})" for record in reversed(records)]
    raise StudyError(f'the store has no version "{start}". It has {listed(known) or "none"}.')
