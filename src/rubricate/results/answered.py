"""Which cells of a merged table are answers. In a row that is `ok`, null is one.

So it may be in a row that another field's tie or gap gives another status. The table's metadata
lists those cells.
"""

from base64 import b64decode, b64encode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

PREFIX = "null answers in "


def marking(merged: pa.Table, given: dict[str, np.ndarray]) -> pa.Table:
    """`given` says in which rows these columns have an answer."""
    unseen = {column: rows & ~answered_rows(merged, column) for column, rows in given.items()}
    marks = {
        PREFIX + c: b64encode(np.packbits(rows).data) for c, rows in unseen.items() if rows.any()
    }
    return merged.replace_schema_metadata(marks or None)


def answered_rows(merged: pa.Table, column: str) -> np.ndarray:
    """Of the whole table, in its order."""
    mark = b64decode((merged.schema.metadata or {}).get(f"{PREFIX}{column}".encode(), b""))
    marked = np.zeros(len(merged), bool)
    marked[np.flatnonzero(np.unpackbits(np.frombuffer(mark, np.uint8)))] = True
    return marked | pc.or_(pc.equal(merged["status"], "ok"), merged[column].is_valid()).to_numpy()
