from hashlib import sha256

import pytest
from msgspec.structs import replace
from PIL import Image
from standin.wires import MODELS, ask, attach, make_request, make_wire

from rubricate.errors import StudyError
from rubricate.providers.attachments import refusal, tokens
from rubricate.study.attachments import inspect


@pytest.fixture
def scans(tmp_path):
    folder = tmp_path / "scans"
    folder.mkdir()
    image = Image.new("RGB", (280, 57))
    for name in ("a.png", "a.JPG", "../outside.png"):
        image.save(folder / name)
    image.save(folder / "a.pdf", save_all=True, append_images=[image, image])
    return folder


def test_files_are_measured(scans):
    png, jpeg, pdf = (inspect(scans, name) for name in ("a.png", "a.JPG", "a.pdf"))
    assert (jpeg.media_type, jpeg.width, jpeg.height, pdf.pages) == ("image/jpeg", 280, 57, 3)
    content = (scans / "a.png").read_bytes()
    assert (png.sha256, png.size) == (sha256(content).hexdigest(), len(content))
    assert tokens("anthropic", png)[0] == 10 * 3
    assert refusal("anthropic", png) is None
    assert "8,000" in refusal("anthropic", replace(png, height=8001))
    assert "600" in refusal("anthropic", replace(pdf, pages=601))
    assert "bytes" in refusal("openai", replace(pdf, size=50_000_001))
    assert refusal("local", png)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none.png", "no such file"),
        ("../outside.png", "inside"),
        ("link.png", "inside"),
        ("a\0.png", "inside"),
        ("png.pdf", "not that of"),
        ("cut.pdf", "damaged"),
        ("a.txt", "only PNG"),
    ],
)
def test_bad_files_are_refused(name, cause, scans):
    (scans / "link.png").symlink_to(scans.parent / "outside.png")
    (scans / "png.pdf").write_bytes((scans / "a.png").read_bytes())
    (scans / "cut.pdf").write_bytes(b"%PDF-1.4\n")
    with pytest.raises(StudyError, match=cause):
        inspect(scans, name)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(("name", "user"), [("a.png", "Code it."), ("a.pdf", "")])
def test_a_file_is_sent_unless_it_has_changed(kind, name, user, scans, server):
    wire, request = make_wire(kind, server.url), make_request(user, attachment=attach(scans, name))
    ask(wire, request)
    assert server.bill[0].files == [(scans / name).read_bytes()]
    preview, size = wire.preview(request, "id")
    assert size == len(wire.line(request, "id"))
    assert request.attachment.sha256.encode() in preview
    (scans / name).write_bytes(b"other")
    assert ask(wire, request).kind == "setup"
    assert len(server.bill) == 1
