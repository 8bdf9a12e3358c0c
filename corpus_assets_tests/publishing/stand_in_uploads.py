"""The stand-in Hub, with uploads through Git LFS."""

import base64
import hashlib
import json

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

TOKEN = "dummy-token"


class WritableHub(StandInHub):
    ROUTES = (
        *StandInHub.ROUTES,
        ("POST", r"/api/repos/create", "create"),
        ("POST", r"/api/validate-yaml", "validate"),
        ("POST", rf"{API}/preupload/main", "preupload"),
        ("POST", rf"/datasets/{REPO}\.git/info/lfs/objects/batch", "batch"),
        ("GET", rf"{API}/xet-write-token/main", "xet_token"),
        ("PUT", r"/lfs/(\w+)", "store"),
        ("POST", rf"{API}/commit/main", "commit"),
    )

    def __init__(self):
        super().__init__()
        self.private, self.blobs, self.commits = set(), {}, []
        self.ignored, self.refuses = (), lambda call: False

    def _admit(self, call):
        if call.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise Refused(refusal(401, None, "Invalid credentials in Authorization header"))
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

    def validate(self, call):
        if b"- our-own" in call.body:
            return as_json({"errors": [{"message": '"license[0]" must be one of [mit]'}]}, 400)
        return as_json({"errors": [], "warnings": []})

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

    def xet_token(self, call, name):
        """Xet's storage is not played: this is the answer to a token that may not write."""
        return refusal(403, None, "Forbidden: pass `create_pr=1` as a query parameter")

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
