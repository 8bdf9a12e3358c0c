"""MinIO on loopback, behind a proxy that counts requests, delays them and injects faults."""

import http.client
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from obstore.store import S3Store

from corpus_assets_tests.programs import program

KEY, SECRET = "dummy-key", "dummy-secret"
FAULTS = ("throttle", "error", "reset", "lost answer", "cut", "flip")


class Request(NamedTuple):
    method: str
    path: str
    fetched: int  # bytes


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(port, process):
    while process.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise RuntimeError(f"{process.args} has ended")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    behind = None

    def log_message(self, *_):
        pass

    def forward(self):
        server = self.server.minio
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = server.fault(self.command, self.path)
        time.sleep(server.delay)
        if fault == "reset":
            return self.reset()
        if isinstance(fault, tuple) or fault in ("throttle", "error"):
            named = {"throttle": (503, "SlowDown"), "error": (500, "InternalError")}
            status, code = named.get(fault, fault)
            content = f"<Error><Code>{code}</Code><Token-0>{SECRET}</Token-0></Error>".encode()
            return self.answer(status, [("Content-Length", len(content))], content)
        if fault == "unconditional" and {"if-match", "if-none-match"} & set(self.headers):
            return self.answer(200, [("Content-Length", 0), ("ETag", '"1"')], b"")
        self.behind = self.behind or http.client.HTTPConnection("127.0.0.1", server.port)
        self.behind.request(self.command, self.path, body, dict(self.headers))
        reply = self.behind.getresponse()
        content = reply.read()
        if reply.status >= 400:  # MinIO may then hang up without saying so
            self.behind.close()
        server.requests.append(Request(self.command, self.path, len(content)))
        if fault == "lost answer":
            return self.reset()
        headers = [each for each in reply.getheaders() if each[0] != "Transfer-Encoding"]
        if not reply.getheader("Content-Length"):
            headers.append(("Content-Length", len(content)))
        if fault == "flip" and content and "/store/" in self.path and reply.status < 300:
            content = content[:-1] + bytes([content[-1] ^ 1])
        if fault == "cut" and content:
            content, self.close_connection = content[: len(content) // 2], True
        return self.answer(reply.status, headers, content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True


class _Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), OSError | http.client.HTTPException):  # a killed client
            super().handle_error(request, address)


class Minio:
    """`fault` is given a request's method and path, and names what to do to it, if anything."""

    def __init__(self, folder):
        self.folder, self.port = Path(folder), free_port()
        self.calm()
        login = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
        quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "on"}
        command = [program("minio-server", "minio"), "server", self.folder / "objects", "--quiet"]
        self._process = subprocess.Popen(
            [*command, "--address", f"127.0.0.1:{self.port}", "--certs-dir", self.folder / "certs"],
            env=os.environ | login | quiet,
            stdout=subprocess.DEVNULL,
        )
        wait_for(self.port, self._process)
        self._proxy = _Proxy(("127.0.0.1", 0), _Handler)
        self._proxy.minio = self
        threading.Thread(target=self._proxy.serve_forever, args=(0.05,), daemon=True).start()
        self.environment = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._proxy.server_port}",
        }

    def calm(self):
        self.requests, self.delay, self.fault = [], 0.0, lambda method, path: None

    def new_bucket(self, name=None):
        """Make a bucket, and give its URL and a client that goes past the proxy."""
        import botocore.session

        name, endpoint = name or f"b{uuid.uuid4().hex[:12]}", f"http://127.0.0.1:{self.port}"
        login = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        maker = botocore.session.get_session().create_client(
            "s3", "us-east-1", endpoint_url=endpoint, **login
        )
        maker.create_bucket(Bucket=name)
        options = {"endpoint": endpoint, "client_options": {"allow_http": True}}
        return f"s3://{name}", S3Store(name, **login, **options)

    def close(self):
        self._proxy.shutdown()
        self._proxy.server_close()
        self._process.kill()
        self._process.wait()


class NewBucket:
    """With plain readers of it. `move` goes on as if on another machine, with an empty cache."""

    def __init__(self, minio, move):
        self.url, self.client = minio.new_bucket()
        self.data, self.move = f"{self.url}/corpus", move
        move()

    def sizes(self, folder):
        listed = self.client.list(folder).collect()
        return {each["path"][len(folder) + 1 :]: each["size"] for each in listed}

    def read(self, name):
        return bytes(self.client.get(name).bytes())

    def files(self, folder):
        return {name: self.read(f"{folder}/{name}") for name in self.sizes(folder)}

    def pack(self, home="corpus/packs/recipe/main"):
        """The files of the pack that `latest` points to."""
        return self.files(f"{home}/{json.loads(self.read(f'{home}/latest'))['id']}")
