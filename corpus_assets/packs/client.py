"""Connects obstore to a bucket of S3, Google Cloud Storage or Azure, and reads its errors.

Credentials come from each cloud's usual places. A server's own words may quote them, so only the
status and the code of a failure are ever passed on.
"""

import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from .errors import DataError

SCHEMES = ("s3", "gs", "az")
TIMEOUT = timedelta(seconds=60)  # of silence: a large file may take any time in all
_SETTINGS = ("AWS_", "GOOGLE_", "AZURE_")
_making = threading.Lock()
_user: int | None = None  # the process whose threads obstore runs on


class Login(NamedTuple):
    anonymous: bool = False
    requester_pays: bool = False


class Failure(NamedTuple):
    status: int  # 0 where no whole answer came
    code: str

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        status = re.search(r"status code: (\d{3})", str(error))
        code = re.search(r"<Code>(\w{1,60})</Code>", str(error))
        return cls(int(status[1]) if status else 0, code[1] if code else "")

    @property
    def may_pass(self) -> bool:
        is_slow = self.code in ("RequestTimeout", "ConditionalRequestConflict", "IncompleteBody")
        return (
            is_slow or self.status in (0, 408, 429) or (self.status >= 500 and self.status != 501)
        )

    def __str__(self) -> str:
        if not self.status:
            return "the connection failed"
        return f"HTTP {self.status}, {self.code}" if self.code else f"HTTP {self.status}"


def client_errors() -> tuple[type[Exception], ...]:
    from obstore.exceptions import BaseError

    return BaseError, FileNotFoundError


def is_forked() -> bool:
    """Say whether this is a fork of a process that has used obstore, where it would hang."""
    return _user not in (None, os.getpid())


def connect(scheme: str, bucket: str, login: Login, retries: int = 0) -> Any:
    """Give the obstore store of a whole bucket, for the settings that are in force."""
    global _user
    if is_forked():
        raise DataError("A bucket cannot be opened after a fork. Open it in the parent process.")
    settings = tuple((name, os.environ[name]) for name in os.environ if name.startswith(_SETTINGS))
    with _making:
        _user = os.getpid()
        return _store(scheme, bucket, login, retries, settings)


@cache
def _store(scheme: str, bucket: str, login: Login, retries: int, settings: object) -> Any:
    if not (find_spec("obstore") and find_spec("botocore")):
        extra = "corpus-packs[remote]" if __package__ == "corpus_packs" else "corpus-assets[s3]"
        raise DataError(f'{scheme}://{bucket} needs an extra: pip install "{extra}"')
    from obstore.store import from_url

    options: dict[str, Any] = {"skip_signature": True} if login.anonymous else {}
    if scheme == "s3":
        options |= _of_aws(bucket, login)
    try:
        return from_url(
            f"{scheme}://{bucket}",
            client_options={
                "allow_http": True,
                "timeout": timedelta(days=1),
                "read_timeout": TIMEOUT,
            },
            retry_config={"max_retries": retries},
            **options,
        )
    except client_errors():
        named = {"s3": "AWS_", "gs": "GOOGLE_SERVICE_ACCOUNT", "az": "AZURE_STORAGE_"}[scheme]
        raise DataError(
            f"{scheme}://{bucket} cannot be opened with these settings. Check the bucket's name, "
            f"and the variables that begin with {named}."
        ) from None


def aws_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def _of_aws(bucket: str, login: Login) -> dict[str, Any]:
    """Find the settings as AWS's tools do. obstore reads no profile, so botocore does that."""
    env, options = os.environ, dict[str, Any](request_payer=login.requester_pays)
    endpoint, region = aws_endpoint(), env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION")
    if not endpoint or not (login.anonymous or env.get("AWS_ACCESS_KEY_ID")):
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.session import get_session

        try:
            session = get_session()
            profile = session.get_scoped_config()
            services = session.full_config.get("services", {}).get(profile.get("services"), {})
            endpoint = endpoint or (profile | services.get("s3", {})).get("endpoint_url")
            region = region or profile.get("region")
            if not login.anonymous and (found := session.get_credentials()):
                found.get_frozen_credentials()
                options["credential_provider"] = _renewing(found)
            else:
                options["skip_signature"] = True
        except (BotoCoreError, ClientError) as error:
            raise DataError(
                f"Your AWS login cannot be used ({type(error).__name__}). Check AWS_PROFILE, or "
                "log in again."
            ) from None
    if endpoint:
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
            raise DataError(  # obstore would panic
                'AWS_ENDPOINT_URL is no address of a server. Write it as "https://HOST[:PORT]".'
            )
        return options | {"endpoint": endpoint, "region": region or "us-east-1"}
    return options | {"region": _region_of(bucket) or region or "us-east-1"}


def _renewing(found: Any) -> Callable[[], dict[str, Any]]:
    def credentials() -> dict[str, Any]:
        now = found.get_frozen_credentials()
        keys = {"access_key_id": now.access_key, "secret_access_key": now.secret_key}
        return keys | {"token": now.token, "expires_at": datetime.now(UTC) + timedelta(minutes=10)}

    return credentials


def _region_of(bucket: str) -> str | None:
    """Ask S3, which tells anyone. obstore follows no redirect to another region."""
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    with suppress(OSError):
        try:
            answer = urlopen(Request(f"https://s3.amazonaws.com/{bucket}", method="HEAD"), None, 10)
        except HTTPError as refusal:
            answer = refusal
        with answer:
            return answer.headers.get("x-amz-bucket-region")  # type: ignore[no-any-return]
    return None
