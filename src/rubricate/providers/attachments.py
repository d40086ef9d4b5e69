"""What each provider makes of an attached file."""

from hashlib import sha256
from math import ceil

from rubricate.protocol.request import Attachment
from rubricate.providers.base import Fault
from rubricate.study.attachments import PDF, FileFacts

# Expected and highest tokens of a PDF page, which is read both as text and as an image.
PAGE_TOKENS = (2_300, 10_000)
ANTHROPIC_IMAGE_TOKENS = 4_784
ANTHROPIC_REQUEST_BYTES = 32_000_000
ANTHROPIC_IMAGE_BYTES = 10_000_000
ANTHROPIC_SIDE = 8_000
ANTHROPIC_PAGES = 600
OPENAI_BYTES = 50_000_000
OPENAI_PATCHES = 2_500
SERVER_PATCHES = 16_384


def base64_size(size: int) -> int:
    return 4 * ceil(size / 3)


def content_of(file: Attachment) -> bytes:
    """The file's bytes, if they are still those that the answer will be stored under."""
    try:
        content = file.path.read_bytes()
    except OSError as error:
        raise Fault("setup", f"{file.path.name} cannot be read ({error.strerror}).") from None
    if sha256(content).hexdigest() != file.sha256:
        raise Fault(
            "setup",
            f"{file.path.name} has changed since the run was prepared. Run snakemake again.",
        )
    return content


def tokens(kind: str, facts: FileFacts) -> tuple[int, int]:
    """The input tokens to expect for a file, and a generous upper bound."""
    if kind in ("local", "python"):
        return 0, 0
    if facts.media_type == PDF:
        return facts.pages * PAGE_TOKENS[0], facts.pages * PAGE_TOKENS[1]
    side = 32 if kind == "openai" else 28
    patches = ceil(facts.width / side) * ceil(facts.height / side)
    if kind == "anthropic":
        expected = min(patches, ANTHROPIC_IMAGE_TOKENS)
        return expected, ceil(expected * 1.1) + 100
    # Models count 1 to 2.5 tokens a patch, or up to 1,445 for an image that they cut into tiles.
    patches = min(patches, OPENAI_PATCHES if kind == "openai" else SERVER_PATCHES)
    return ceil(patches * 1.2), ceil(patches * 2.5) + 1_500


def refusal(kind: str, facts: FileFacts) -> str | None:
    """Why a provider would not take the file, and what to do about it."""
    if kind == "local":
        return f"{facts.name}: the local provider reads no files. Use another provider."
    limits = []
    if kind == "openai":
        limits.append((facts.size, OPENAI_BYTES, "bytes"))
    elif kind == "anthropic":
        encoded = ANTHROPIC_REQUEST_BYTES if facts.media_type == PDF else ANTHROPIC_IMAGE_BYTES
        limits.append((facts.size, encoded * 3 // 4, "bytes"))
        limits.append((facts.pages, ANTHROPIC_PAGES, "pages"))
        limits.append((max(facts.width, facts.height), ANTHROPIC_SIDE, "pixels a side"))
    for found, most, unit in limits:
        if found > most:
            return (
                f"{facts.name} has {found:,} {unit}, and {kind} takes at most {most:,}. "
                "Shrink or split it."
            )
    return None
