"""Personal data, found by its shape. Names and street addresses have none, and stay."""

import pyarrow as pa

from corpus_assets.cleaning.redaction.personal import EMAIL, IP_ADDRESSES, PHONES
from corpus_assets.cleaning.redaction.redact import redact_documents
from corpus_assets.cleaning.step import Step, StepResult


class RedactPii(Step):
    """Replaces e-mail addresses, public IP addresses and phone numbers with placeholders."""

    version = 5

    emails: bool = True
    """Replace e-mail addresses with `<EMAIL>`."""
    ip_addresses: bool = True
    """Replace public IPv4 and IPv6 addresses with `<IP_ADDRESS>`."""
    phones: bool = True
    """Replace phone numbers with `<PHONE>`."""

    def apply(self, documents: pa.Table) -> StepResult:
        shapes = [
            *([EMAIL] if self.emails else ()),
            *(IP_ADDRESSES if self.ip_addresses else ()),
            *(PHONES if self.phones else ()),
        ]
        return StepResult(documents=redact_documents(documents, shapes))
