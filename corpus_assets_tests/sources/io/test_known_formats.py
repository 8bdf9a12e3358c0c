"""A file in a known format is never taken for plain text, unless the recipe says so."""

import gzip
from email.message import EmailMessage

import pytest

from corpus_assets.errors import DataError
from corpus_assets_tests.sources.reading import read_bytes

SAID = "The harbour wall was rebuilt in the spring."


def mail():
    message = EmailMessage()
    message["From"], message["Subject"] = "ada@example.org", "A long subject, " * 9
    message.set_content(SAID, cte="base64")
    return message.as_bytes()


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("a.xml", b"<feed><entry>Hello.</entry></feed>", "XML"),
        ("dump", '<?xml version="1.0"?><a/>'.encode("utf-16"), "XML"),
        ("a.txt", b"1\n00:00:01,000 --> 00:00:02,000\nHello.\n", "a file of subtitles"),
        ("a", b"BEGIN:VCARD\r\nFN:Ada\r\nEND:VCARD\r\n", "a calendar or an address book"),
    ],
)
def test_marked_up_text_is_refused_by_name_until_it_is_asked_for(name, content, what):
    for packed in (content, gzip.compress(content)):
        with pytest.raises(DataError, match=f'{name} is {what}, not plain text.*"format: text"'):
            read_bytes(packed, name)
    text = content.decode("utf-16" if name == "dump" else "utf-8").replace("\r\n", "\n")
    assert read_bytes(content, name, format="text") == [(0, (text,))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.eml", f"From: ada@example.org\n\n{SAID}".encode()),
        ("cur/1700000000.M1.host:2,S", mail()),
        ("a.txt", mail().replace(b"\n", b"\r\n")),
        ("Inbox", b"From ada Mon Jan  1 00:00:00 2024\n" + mail()),
        ("a.doc", rb"{\rtf1\ansi %s}" % SAID.encode()),
    ],
)
def test_mail_and_rtf_are_decoded_under_any_name(name, content):
    for packed in (content, gzip.compress(content)):
        assert [row for _, row in read_bytes(packed, name)] == [(SAID,)]
    assert read_bytes(content, name, format="text")[0][1][0] == content.decode().replace("\r", "")


@pytest.mark.parametrize(
    "text",
    ["From: Ada\nTo: Bob\n\nMessage-ID: is a header.", "From here on\nit rains.", "ORCS came."],
)
def test_prose_that_resembles_a_format_is_read(text):
    assert read_bytes(text.encode(), "a.txt") == [(0, (text,))]


@pytest.mark.parametrize("name", ["a.html", "A.HTM", "a.xhtml"])
def test_a_saved_page_gives_its_text(name):
    page = f"<html><script>var a;</script><body><p>{SAID}</p></body></html>"
    assert read_bytes(page.encode(), name) == [(0, (SAID,))]
    assert read_bytes(page.encode(), name, separator="\n") == [(0, (SAID,))]
    assert read_bytes(page.encode(), name, format="text") == [(0, (page,))]
