"""The text of each format, held against what its file was made from."""

import base64
import io
import json
import mailbox
import random
import zipfile
from email.message import EmailMessage

import pytest

from corpus_assets.errors import DataError
from corpus_assets.sources import sandbox
from corpus_assets_tests.sources.documents.typesetting import FILES
from corpus_assets_tests.sources.reading import read_bytes

LISTS = "- Check the moorings.\n  - Look for chafe.\n- Close the gate.\n\n"
CODE = "def depth(reading):\n    if reading < 0:\n        return 0\n\n    return reading * 2"
SAID = "Grüße vom Hafen. The berth is ready."


@pytest.fixture(autouse=True)
def released():
    yield
    sandbox.release()


def read(name, columns=("text", "title"), content=None, **options):
    content = (FILES / name).read_bytes() if content is None else content
    return read_bytes(content, name, columns, **options)


def rezipped(name, **added):
    with zipfile.ZipFile(FILES / name) as old, zipfile.ZipFile(sink := io.BytesIO(), "w", 8) as new:
        for part, content in ({n: old.read(n) for n in old.namelist()} | added).items():
            new.writestr(part, content)
    return sink.getvalue()


@pytest.mark.parametrize("kind", ["docx", "odt", "epub", "pdf", "rtf", "pptx"])
def test_headings_lists_tables_and_code_keep_their_shape(kind):
    ((_, (text, title)),) = found = read(f"handbook.{kind}")
    assert "# Tides\n\nThe harbour dries at low water, so every skipper must know the table" in text
    assert "A chart hangs in the office." in text and "10^6 litres of H_2O.\n\n" in text
    assert "\n\n1. Start the pump.\n" in text and text.endswith(" The office opens at six.")
    assert "Berth | Depth | Owner\nNorth | 4.5 | The ferry\nSouth | 2.0 | Small boats\n\n" in text
    assert CODE in text and "5 * 3 or a_b" in text
    if kind not in ("rtf", "pptx"):  # in which pandoc marks none of these
        assert LISTS in text and f"```\n{CODE}\n```" in text and title == "The Harbour Handbook"
    assert read("no-extension", content=(FILES / f"handbook.{kind}").read_bytes()) == found


@pytest.mark.parametrize("kind", ["docx", "odt", "rtf"])
def test_deletions_comments_hidden_text_and_running_heads_stay_out(kind):
    text = "The board agreed to repaint the lighthouse in May.\n\n"
    text += "Die Möwen ziehen nach Süden. 港は静かです。"
    assert read(f"minutes.{kind}") == [(0, (text, "Minutes of the café"))]


def test_a_hidden_slide_stays_out_with_its_notes():
    said = ["Dredging the channel", "Silt gathers each winter.", "> Say how deep it is."]
    assert read("talk.pptx", ["text"]) == [(0, ("\n\n".join([*said, "Work begins in June."]),))]


def test_a_workbook_is_a_table_of_its_visible_sheets():
    assert read("budget.xlsx", ["job", "Cost"]) == [
        (2, ("Sweep the quay", "7")),
        (3, ('Tar the "old" pier,\ntwice', "120")),
        (5, ("Mend the crane", "0.3")),
    ]
    with pytest.raises(DataError, match=r'no column "text"\. It has: job, cost\.'):
        read("budget.xlsx")
    assert read("export.xls", ["text"], b"id,text\n1,Hello.\n") == [(2, ("Hello.",))]


def test_a_notebook_gives_prose_and_code_and_no_base64():
    encoded = base64.b64encode(random.Random(0).randbytes(600)).decode()
    notebook = json.loads((FILES / "handbook.ipynb").read_bytes())
    notebook["metadata"] = {"kernelspec": {"language": "python"}}
    output = {"output_type": "display_data", "data": {"image/png": encoded, "text/plain": "UNSEEN"}}
    notebook["cells"] += [
        {"cell_type": "markdown", "source": ["See", f"![a](data:image/png;base64,{encoded})."]},
        {"cell_type": "code", "source": ["a = 1\n", f"b = '{encoded}'"], "outputs": [output]},
    ]
    ((_, (text, title)),) = read("a.ipynb", content=json.dumps(notebook).encode())
    assert title == "Tides" and CODE in text
    assert text.endswith("\n\nSee.\n\n```python\na = 1\nb = '…'\n```")


def message(subject="Größe", plain=SAID, html=None, **how):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "office@example.org", subject
    if plain is not None:
        mail.set_content(plain, **how)
    if html:
        (mail.set_content if plain is None else mail.add_alternative)(html, subtype="html")
    mail.add_attachment("UNSEEN", filename="notes.txt")
    mail.add_attachment(b"\x89PNG", "image", "png", disposition="inline", cid="<logo>")
    return mail


@pytest.mark.parametrize(
    "mail",
    [
        message(cte="base64"),
        message(charset="latin-1", cte="quoted-printable"),
        message(plain=f"{SAID} [cid:logo]", html=f'<p>{SAID}<img src="cid:logo" alt="Logo">'),
        message(plain=None, html=f"<style>p{{}}</style><p hidden>UNSEEN</p><p>{SAID}</p>"),
        message(plain="See.", html=f"<p>{SAID}</p>"),
        message(plain=SAID.replace("berth ", "berth \n"), params={"format": "flowed"}),
    ],
)
def test_a_message_gives_its_body_once(mail):
    for name in ("a.eml", "cur/1700000000.M1.host:2,S"):
        for content in (mail.as_bytes(), mail.as_bytes().replace(b"\n", b"\r\n")):
            assert read(name, content=content) == [(0, (SAID, "Größe"))]


def test_a_mailbox_has_a_row_for_each_message(tmp_path):
    box, bodies = mailbox.mbox(tmp_path / "Inbox"), ["One.\n\nFrom here on.", "x " * 600_000 + "y"]
    sealed, deleted = message(plain="-----BEGIN PGP MESSAGE-----\nabc"), message()
    deleted["X-Mozilla-Status"] = "0009"
    for mail in (*(message(plain=body) for body in bodies), sealed, message(plain=""), deleted):
        box.add(mail)
    box.close()
    assert read("Inbox", ["text"], (tmp_path / "Inbox").read_bytes()) == [
        *((n, (body,)) for n, body in enumerate(bodies, 1)),
        *((3, "document.encrypted"), (4, "document.no_text"), (5, "document.no_text")),
    ]


def test_locks_and_limits_are_named():
    sealed = '<encryption><CipherReference URI="EPUB/text/ch001.xhtml"/></encryption>'
    book = rezipped("handbook.epub", **{"META-INF/encryption.xml": sealed})
    for name, content in (("a.epub", book), ("a.xlsx", (FILES / "locked.docx").read_bytes())):
        assert read(name, content=content) == [(0, "document.encrypted")]
    vast = rezipped("minutes.docx", **{"word/document.xml": b" " * 65_000_000})
    assert read("a.docx", content=vast) == [(0, "document.too_large")]


def test_an_entity_never_brings_in_a_file(tmp_path):
    (tmp_path / "secret").write_text("UNSEEN")
    body = zipfile.ZipFile(FILES / "minutes.odt").read("content.xml").decode()
    declared = f'?><!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    body = body.replace("?>", declared, 1).replace("The board", "&e; The board")
    assert "UNSEEN" not in str(
        read("a.odt", content=rezipped("minutes.odt", **{"content.xml": body}))
    )


@pytest.mark.parametrize("name", sorted(p.name for p in FILES.glob("[hb]*")))
def test_a_file_that_is_cut_off_is_damaged_and_a_garbled_one_stops_nothing(name):
    chance, content = random.Random(name), (FILES / name).read_bytes()
    for size in (0, *chance.sample(range(100, len(content) - 100), 3)):
        assert read(name, content=content[:size]) == [(0, "document.damaged")]
    for _ in range(5):
        at = chance.randrange(len(content))
        assert read(
            name,
            ["1" if "xlsx" in name else "text"],
            content[:at] + chance.randbytes(9) + content[at + 9 :],
        )


def test_rtf_in_utf8_and_a_mailbox_of_an_old_mac_read_as_clean_ones_do():
    said = "Grüße 港 🙂"
    rtf = rf"{{\rtf1\ansi {{\info{{\title Möwen}}}}{said}}}".encode()
    assert read("a.rtf", content=rtf) == read("a.eml", content=f"Subject: Möwen\n\n{said}".encode())
    mailbox = b"From ada Mon Jan  1 00:00:00 2024\nSubject: Tides\n\nHigh water.\n\n" * 2
    found = read("a.mbox", content=mailbox.replace(b"\n", b"\r"))
    assert len(found) == 2 and found == read("a.mbox", content=mailbox)
