"""A text table, gzipped or not, as a stream of decoded pieces."""

import gzip
import zlib
from collections.abc import Iterator

from rubricate.errors import StudyError
from rubricate.study.tables import limits
from rubricate.study.tables.source import Source
from rubricate.study.text import decode, reading


def pieces(source: Source) -> Iterator[str]:
    zipped = source.path.suffix.lower() == ".gz"
    blocks = unzipped_blocks(source) if zipped else plain_blocks(source)
    with reading(source.path):
        yield from decode(blocks, source.path, source.encoding, "csv_encoding")


def plain_blocks(source: Source) -> Iterator[bytes]:
    with source.path.open("rb") as file:
        while block := file.read(limits.BATCH_BYTES):
            yield block


def unzipped_blocks(source: Source) -> Iterator[bytes]:
    measured = False
    try:
        with source.path.open("rb") as zipped, gzip.open(zipped) as file:
            while block := file.read(limits.BATCH_BYTES):
                if not measured and file.tell() > limits.GZIP_RATIO / 10 * zipped.tell():
                    check_expansion(source)
                    measured = True
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise StudyError(
            f"{source.path}: is not a whole gzip file ({error}). Copy or download it again."
        ) from None


def check_expansion(source: Source) -> None:
    """Run through a file that expands unusually well; that is far quicker than parsing it."""
    allowed = limits.most_expanded(source)
    with gzip.open(source.path) as file:
        while file.read(limits.BATCH_BYTES):
            if file.tell() > allowed:
                raise limits.expands_too_far(source, "unzip it and use that file")
