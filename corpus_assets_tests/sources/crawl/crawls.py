"""WARC files, written byte by byte as the standard has them."""

import gzip


def record(kind, content, headers=None):
    fields = {"WARC-Type": kind, "WARC-Date": "2024-05-18T01:58:10Z", **(headers or {})}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return (
        f"WARC/1.0\r\n{lines}Content-Length: {len(content)}\r\n\r\n".encode()
        + content
        + b"\r\n\r\n"
    )


def response(body, http=None, status=200, url="http://a.example/", warc=None):
    http = {"Content-Type": "text/html", **(http or {})}
    lines = "".join(f"{name}: {value}\r\n" for name, value in http.items() if value)
    fields = {"WARC-Target-URI": url, "Content-Type": "application/http; msgtype=response"}
    head = f"HTTP/1.1 {status} Said\r\n{lines}\r\n".encode()
    return record("response", head + body, fields | (warc or {}))


def html(*paragraphs, head="", encoding="utf-8"):
    body = "".join(f"<p>{each}</p>" for each in paragraphs)
    return f"<!DOCTYPE html><html><head>{head}</head><body>{body}</body></html>".encode(encoding)


def by_record(records, level=6):
    return b"".join(gzip.compress(each, level, mtime=0) for each in records)


INFO = record("warcinfo", b"software: tests\r\n")
REQUEST = record(
    "request",
    b"GET / HTTP/1.1\r\nHost: a.example\r\n\r\n",
    {"WARC-Target-URI": "http://a.example/"},
)
