"""The files that rows name."""

import hashlib
import logging
import warnings
from pathlib import Path
from typing import BinaryIO

import msgspec

from rubricate.errors import StudyError
from rubricate.study.text import reading

PDF = "application/pdf"
MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".pdf": PDF}
MAGIC = {"image/png": b"\x89PNG\r\n\x1a\n", "image/jpeg": b"\xff\xd8\xff", PDF: b"%PDF-"}


class FileFacts(msgspec.Struct, frozen=True):
    name: str
    media_type: str
    sha256: str
    size: int
    pages: int
    """1 for an image."""
    width: int
    """In pixels; 0 for a PDF."""
    height: int


def inspect(directory: Path, name: str) -> FileFacts:
    """Check and measure the PNG, JPEG or PDF file `name`, which must lie inside `directory`."""
    path = _inside(directory, name)
    suffix = Path(name).suffix.lower()
    if suffix not in MEDIA_TYPES:
        raise StudyError(f"{path}: only PNG, JPEG and PDF files can be attached. Convert it.")
    media_type = MEDIA_TYPES[suffix]
    if not path.is_file():
        raise StudyError(f"{path}: there is no such file. Check the name and the folder.")
    with reading(path), path.open("rb") as file:
        if not file.read(8).startswith(MAGIC[media_type]):
            raise StudyError(
                f"{path}: the content is not that of a {suffix} file. "
                "Correct the suffix, or save the file again."
            )
        file.seek(0)
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        size = file.tell()
        file.seek(0)
        try:
            extent = (_pages(file), 0, 0) if media_type == PDF else (1, *_pixels(file))
        except Exception as error:  # a damaged file can raise anything in a parser
            raise StudyError(
                f"{path}: the file is damaged, locked or too large ({error}). "
                "Save it again, without a password."
            ) from None
    return FileFacts(name, media_type, sha256, size, *extent)


def _inside(directory: Path, name: str) -> Path:
    path = directory / name
    with reading(path):
        try:
            inside = not Path(name).is_absolute() and path.resolve().is_relative_to(
                directory.resolve()
            )
        except (ValueError, RuntimeError):  # a NUL, or a loop of links
            inside = False
    if not inside:
        raise StudyError(
            f'"{name}" is not the name of a file inside {directory}. '
            "Move the file itself there, and give its name from that folder."
        )
    return path


def _pages(file: BinaryIO) -> int:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    if pages := len(PdfReader(file).pages):
        return pages
    raise ValueError("it has no pages")


def _pixels(file: BinaryIO) -> tuple[int, int]:
    from PIL import Image

    with warnings.catch_warnings(action="ignore"):  # only the header is read
        return Image.open(file, formats=["PNG", "JPEG"]).size
