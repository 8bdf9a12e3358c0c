"""The shapes of private keys, and of the tokens that well-known services issue."""

import re

from corpus_assets.cleaning.redaction.shape import START, Shape

_URL_SAFE = "[0-9A-Za-z_-]"
_PLAIN = "[0-9A-Za-z]"

# Each issuer's prefix, and what follows it.
_TOKENS = {
    "AWS": ("(?:AKIA|ASIA|ABIA|ACCA)", "[0-9A-Z]{16}"),
    "GitHub": ("gh[pousr]_", _PLAIN + "{30,255}"),
    "GitHub, fine-grained": ("github_pat_", "[0-9A-Za-z_]{40,255}"),
    "GitLab": ("gl(?:pat|ptt|rt|dt)-", _URL_SAFE + "{20,255}"),
    "Google API": ("AIza", _URL_SAFE + "{30,50}"),
    "Google OAuth": (r"(?:ya29\.|GOCSPX-)", _URL_SAFE + "{24,2000}"),
    "Slack": ("(?:xox[abeprs]|xapp)-", "[0-9][0-9A-Za-z-]{16,255}"),
    "Slack webhook": (r"hooks\.slack\.com/services/", "T[0-9A-Za-z/]{30,80}"),
    "Stripe": ("(?:[sr]k_(?:live|test)|whsec)_", _PLAIN + "{16,255}"),
    "OpenAI, Anthropic": ("sk-(?:proj|svcacct|admin|ant|or)-", _URL_SAFE + "{20,255}"),
    "OpenAI, older": ("sk-", _PLAIN + "{32,255}"),
    "Hugging Face": ("(?:hf|api_org)_", _PLAIN + "{30,64}"),
    "Groq": ("gsk_", _PLAIN + "{48,64}"),
    "npm": ("npm_", _PLAIN + "{36}"),
    "PyPI": ("pypi-AgE", _URL_SAFE + "{50,1000}"),
    "Docker": ("dckr_pat_", _URL_SAFE + "{24,64}"),
    "SendGrid": (r"SG\.", rf"{_URL_SAFE}{{20,24}}\.{_URL_SAFE}{{39,50}}"),
    "Shopify": ("shp(?:at|ca|pa|ss)_", "[0-9a-fA-F]{32}"),
    "DigitalOcean": ("do[opr]_v1_", "[0-9a-f]{64}"),
    "Databricks": ("dapi", "[0-9a-f]{32}"),
    "age": ("AGE-SECRET-KEY-1", "[0-9A-Z]{58}"),
    "JSON Web Token": ("eyJ", rf"{_URL_SAFE}{{8,2000}}\.eyJ{_URL_SAFE}{{4,}}\.{_URL_SAFE}{{16,}}"),
}
_ANY_TOKEN = "|".join(prefix + rest for prefix, rest in _TOKENS.values())
# In URLs, JSON and logs: what a percent sign or a backslash escapes, and a terminal's colour.
_AFTER_A_CODE = r"(?<=%[0-9A-Fa-f]{2})|(?<=[\[;][0-9]m)|(?<=[\[;][0-9]{2}m)"

_ARMOUR = r"-{4,5} ?%s [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
# What divides the lines of a key, bare or as string literals, comments or quoted mail.
_BREAK = r"""(?:\\{1,4}[nr]|<br ?/?>|\sb(?=["'])|[\s"'`,+#*>.\\]|//(?= )){0,200}+"""
_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{0,200}"
_BASE64 = r"(?:[0-9A-Za-z+/=]|\\/)"


def _holds_a_key(match: re.Match[str]) -> bool:
    """Code that only names the markers has no long run of Base64 between them."""
    return bool(re.search(r"[0-9A-Za-z+/]{20}", match[0]))


SECRETS = (
    Shape(
        "<PRIVATE_KEY>",
        hint="PRIVATE KEY",
        pattern=rf"{_ARMOUR % 'BEGIN'}(?:{_BREAK}{_HEADER}){{0,4}}+"
        # Whole, or else cut short before its last line.
        rf"(?:(?:{_BREAK}{_BASE64}++)++{_BREAK}{_ARMOUR % 'END'}|(?:{_BREAK}{_BASE64}{{20,}}+)++)",
        accepts=_holds_a_key,
    ),
    Shape(
        "<SECRET>",
        hint="|".join(prefix + _URL_SAFE + "{8}" for prefix, _ in _TOKENS.values()),
        pattern=f"(?:{START}|{_AFTER_A_CODE})(?:{_ANY_TOKEN})(?!{_PLAIN})",
    ),
    Shape(  # AWS's secret keys and Azure's account keys have no prefix, so their names tell them
        "<SECRET>",
        hint="(?i)secret.?(?:access.?)?key|aws.?secret|session.?token|AccountKey|SharedAccessKey",
        pattern=r"(?i:secret.?(?:access.?)?key|aws.?secret|session.?token|AccountKey|SharedAccessKey)"
        r"""[\\"' \t:=>,(\]]{1,12}(?P<found>[0-9A-Za-z+/]{40,}={0,2})""",
    ),
)
