"""Credentials, found by their shape. A password has none, and stays."""

import pyarrow as pa

from corpus_assets.cleaning.redaction.credentials import SECRETS
from corpus_assets.cleaning.redaction.redact import redact_documents
from corpus_assets.cleaning.step import Step, StepResult


class RedactSecrets(Step):
    """Replaces private keys with `<PRIVATE_KEY>`, and cloud and API tokens with `<SECRET>`."""

    version = 3

    def apply(self, documents: pa.Table) -> StepResult:
        return StepResult(documents=redact_documents(documents, SECRETS))
