"""Servers on loopback to publish to: moto's S3, and the stand-in Hub with uploads."""

import threading

import boto3
from moto.s3.models import s3_backends
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server

from corpus_assets_tests.publishing.stand_in_uploads import TOKEN, WritableHub

__all__ = ["KEY", "S3", "TOKEN", "WritableHub"]

KEY = "dummy-key"


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class S3:
    """moto, behind a door that checks the key, notes each write, and can begin to fail.

    The door also plays a login that may not list, a public bucket and Requester Pays.
    """

    def __init__(self):
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._server = make_server("127.0.0.1", 0, self._door, True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.writes, self.fails = [], lambda request: False
        self.may_list, self.is_public, self.requester_pays = True, False, False
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.client = boto3.Session().client("s3", endpoint_url=self.url)

    def close(self):
        s3_backends.reset()  # moto keeps its buckets in the process
        self._server.shutdown()
        self._server.server_close()

    def _door(self, environ, respond):
        request = f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}?{environ['QUERY_STRING']}"
        login = environ.get("HTTP_AUTHORIZATION")
        is_paid = environ.get("HTTP_X_AMZ_REQUEST_PAYER") == "requester"
        if login and f"Credential={KEY}/" not in login:
            status, code = "403 Forbidden", "InvalidAccessKeyId"
        elif (
            not (login or self.is_public)
            or (self.requester_pays and not is_paid)
            or ("list-type=2" in request and not self.may_list)
        ):
            status, code = "403 Forbidden", "AccessDenied"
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
