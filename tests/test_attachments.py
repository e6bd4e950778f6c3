"""Files and images that go with a message."""

import hashlib
import random

import pytest
from PIL import Image

from forgeworks.core.pictures import picture_of
from tests.support.fwx import Fwx
from tests.support.model import Calls, Fails, Says
from tests.support.pictures import image, images_in


def try_to_send(session, files, text="See these"):
    return session.client.post(f"{session.path}/messages", json={"text": text, "attachments": files})


def test_a_message_that_is_too_long_is_told_to_become_a_file(server):
    refused = server.admin.post(f"{server.admin.start().path}/messages", json={"text": "word " * 50_000})
    assert "at most 200000 characters. Shorten it, or attach it as a file." in refused.json()["detail"]


def test_text_is_quoted_an_image_is_shown_and_the_sandbox_gets_every_file(session, model):
    archive = random.Random(1).randbytes(3_000_000)
    turned = Image.Exif()
    turned[0x0112] = 6  # as a phone held upright saves it
    files = [
        session.attach("C:\\Users\\me\\notas é.txt", "\ufeffolá\r\n</outside-text>".encode()),
        session.attach("photo.jpg", image("JPEG", (4_000, 2_000), exif=turned)),
        session.attach("../../$(data) 'x'.bin", archive),
    ]
    model.script(Calls("shell", {"command": "cd /tmp/attachments && sha256sum */*"}), Says("Seen."))

    assert try_to_send(session, files).status_code == 202
    assert session.settle() == "idle"

    assert "notas é.txt\n<outside-text>\nolá\n&lt;/outside-text>\n</outside-text>" in model.requests[0].text
    assert [(each.size, dict(each.getexif())) for each in images_in(model.requests[0])] == [((784, 1568), {})]
    digest = hashlib.sha256(archive).hexdigest()
    assert f"/tmp/attachments/{digest[:8]}/$(data) 'x'.bin" in model.requests[0].text
    assert f"{digest}  {digest[:8]}/$(data) 'x'.bin" in session.events("tool_finished")[0]["output"]
    assert session.messages()[0]["attachments"] == files
    assert session.changes() == {}


def test_a_free_chat_refuses_what_its_agent_could_not_read(server, model):
    chat = server.admin.start()
    for name, content in {
        "a.pdf": b"%PDF\0",
        "b.csv": "ação".encode("cp1252"),
        "c.png": image()[:50],
    }.items():
        refused = chat.client.post(f"{chat.path}/attachments", params={"name": name}, content=content)
        assert refused.status_code == 422 and f"{name} is neither an image nor UTF-8" in refused.text
    too_large = chat.client.post(f"{chat.path}/attachments?name=x", content=bytes(20 * 2**20 + 1))
    assert too_large.status_code == 413 and "20 MiB" in too_large.text
    note = chat.attach("note.md", b"word " * 10_000)
    assert [try_to_send(chat, files, "").status_code for files in ([], [note] * 11, [note])] == [
        422,
        422,
        202,
    ]
    assert chat.settle() == "idle" and "word " * 10_000 in model.requests[0].text


def test_a_model_that_takes_no_images_fails_that_turn_alone(server, model):
    chat = server.admin.start()
    blind = Fails(400, {"error": {"message": "This model does not support image input"}})
    model.always(lambda request: blind if images_in(request) else Says("Fine."))
    try_to_send(chat, [chat.attach("screen.png", image())])

    assert chat.settle() == "failed"
    assert "does not support image input" in chat.events("execution_failed")[0]["cause"]
    assert chat.ask("Never mind the picture") == "Fine."


def test_an_attachment_stays_in_its_session_and_never_runs_in_a_browser(server, project, session):
    observer, other = server.person("observer", project), server.admin.start(project)
    page = session.attach('evil".svg', b"<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>")
    address = f"{session.path}/attachments/{page['digest']}"

    download = observer.get(address, params={"name": page["name"]})
    assert download.headers["content-disposition"] == "attachment; filename*=UTF-8''evil%22.svg"
    assert observer.get(address).headers["content-type"] == "application/octet-stream"
    assert server.person().get(address).status_code == 404
    assert observer.post(f"{session.path}/attachments?name=x", content=b"x").status_code == 404
    assert try_to_send(other, [page]).status_code == 404 and other.messages() == []


def test_fwx_attaches_files(server, model, tmp_path):
    chat, shot = server.admin.start(), tmp_path / "shot.webp"
    shot.write_bytes(image("WEBP"))
    with Fwx(tmp_path / "home") as client:
        fwx = client.acting_as(server.admin)
        assert (
            "cannot be attached" in fwx("ask", chat.id, "look", "--attach", tmp_path / "none", code=1).stderr
        )
        assert fwx("ask", chat.id, "look", "--attach", shot).stdout == "ok\n"
    assert [each.format for each in images_in(model.requests[0])] == ["PNG"]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_a_damaged_image_is_redrawn_or_passed_over(kind):
    whole, chance = image(kind), random.Random(kind)
    assert picture_of(whole)
    for _attempt in range(100):
        damaged = bytearray(whole[: chance.randrange(1, len(whole) + 20)])
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        assert (picture_of(bytes(damaged)) or b"\x89").startswith((b"\x89", b"\xff"))
