"""Servers on loopback to publish to: moto's S3, and the stand-in Hub with uploads."""

import base64
import hashlib
import json
import threading

import boto3
from moto.s3.models import s3_backends
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server

from corpus_assets_tests.stand_in_hub import (
    API,
    REPO,
    Refused,
    Reply,
    StandInHub,
    as_json,
    is_lfs,
    refusal,
)

KEY, TOKEN = "dummy-key", "dummy-token"


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class S3:
    """moto, behind a door that checks the key, notes each write, and can begin to fail."""

    def __init__(self):
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._server = make_server("127.0.0.1", 0, self._door, True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.writes, self.fails = [], lambda request: False
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.client = boto3.Session().client("s3", endpoint_url=self.url)

    def close(self):
        s3_backends.reset()  # moto keeps its buckets in the process
        self._server.shutdown()
        self._server.server_close()

    def _door(self, environ, respond):
        request = f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}?{environ['QUERY_STRING']}"
        if f"Credential={KEY}/" not in environ.get("HTTP_AUTHORIZATION", ""):
            status, code = "403 Forbidden", "InvalidAccessKeyId"
        elif self.fails(request):
            status, code = "500 Internal Server Error", "InternalError"
        else:
            if not request.startswith(("GET", "HEAD")):
                self.writes.append(request.rstrip("?"))
            return self._moto(environ, respond)
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        respond(status, [("Content-Type", "application/xml")])
        return [f"<Error><Code>{code}</Code></Error>".encode()]

    def files(self, bucket, folder):
        listed = self.client.list_objects_v2(Bucket=bucket, Prefix=folder).get("Contents", ())
        objects = {o["Key"]: self.client.get_object(Bucket=bucket, Key=o["Key"]) for o in listed}
        return {key.removeprefix(folder): got["Body"].read() for key, got in objects.items()}


class WritableHub(StandInHub):
    ROUTES = (
        *StandInHub.ROUTES,
        ("POST", r"/api/repos/create", "create"),
        ("POST", rf"{API}/preupload/main", "preupload"),
        ("POST", rf"/datasets/{REPO}\.git/info/lfs/objects/batch", "batch"),
        ("PUT", r"/lfs/(\w+)", "store"),
        ("POST", rf"{API}/commit/main", "commit"),
    )

    def __init__(self):
        super().__init__()
        self.private, self.blobs, self.commits = set(), {}, []
        self.ignored, self.refuses = (), lambda call: False

    def _admit(self, call):
        if call.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Refused(refusal(401, "Invalid credentials"))
        if self.refuses(call):
            raise Refused(refusal(400, "Out of order"))

    def info(self, call, name, revision):
        described = json.loads(super().info(call, name, revision).body)
        return as_json({**described, "private": name in self.private})

    def create(self, call):
        self._admit(call)
        asked = json.loads(call.body)
        name = f"{asked['organization']}/{asked['name']}"
        assert asked["type"] == "dataset"
        is_new = name not in self.repositories
        if is_new:
            self.add(name, {".gitattributes": ""})
            if asked.get("visibility") == "private":
                self.private.add(name)
        return as_json({"url": f"{self.url}/datasets/{name}"}, 200 if is_new else 409)

    def preupload(self, call, name):
        self._admit(call)
        files = [
            {
                "path": path,
                "uploadMode": "lfs" if is_lfs(path) else "regular",
                "shouldIgnore": path.endswith(self.ignored),
            }
            for path in (file["path"] for file in json.loads(call.body)["files"])
        ]
        return as_json({"files": files})

    def batch(self, call, name):
        self._admit(call)
        objects = json.loads(call.body)["objects"]
        for each in objects:
            if each["oid"] not in self.blobs:
                each["actions"] = {"upload": {"href": f"{self.url}/lfs/{each['oid']}"}}
        return as_json({"transfer": "basic", "objects": objects})

    def store(self, call, oid):
        if self.refuses(call) or hashlib.sha256(call.body).hexdigest() != oid:
            return Reply(400)
        self.blobs[oid] = call.body
        return Reply()

    def commit(self, call, name):
        self._admit(call)
        added = {}
        for line in map(json.loads, call.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                added[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                added[value["path"]] = self.blobs[value["oid"]]
            else:
                assert line["key"] == "header"
        self.commits.append(sorted(added))
        commit = self.add(name, {**self.repositories[name].files, **added})
        url = f"{self.url}/datasets/{name}/commit/{commit}"
        return as_json({"commitOid": commit, "commitUrl": url})
