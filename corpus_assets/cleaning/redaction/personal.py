"""The shapes of e-mail addresses, public IP addresses and phone numbers."""

import ipaddress
import re

from corpus_assets.cleaning.redaction.shape import START, Shape, before

_EXTENSIONS = {"png", "jpg", "jpeg", "gif", "svg", "webp", "ico", "json", "html", "txt"}
_NOT_TOP_LEVEL = {
    *_EXTENSIONS,
    *("js", "css", "service", "socket", "timer"),
    *("weight", "bias", "shape", "real", "imag", "data", "grad", "values", "mt"),
}
_GENERIC = "(?i:com|org|net|edu|gov)"


def _is_email(match: re.Match[str]) -> bool:
    """Not `logo@2x.png`, `git@host.com:path`, or a matrix product such as `a@b.conj()`."""
    user, domain = re.split("@|%40", match[0].replace("\\", ""), maxsplit=1)
    name, _, top = domain.rpartition(".")
    if re.search(rf"\.{_GENERIC}\Z", name):
        return True  # with a country after it, or the extension of a file named for it
    if user == "git" or name in ("self", "np", "torch"):
        return False
    if re.fullmatch(rf"{_GENERIC}|(?i:info)", top):
        return True
    if re.match(r"v?[0-9]+(?:\.[0-9]|x\.)", domain):  # a package's version, an image's scale
        return False
    if top.lower() in _NOT_TOP_LEVEL:
        return top.lower() in _EXTENSIONS and bool(re.search(r"\.[A-Za-z]{2}\Z", name))
    is_code = match.string.startswith(("(", "[", "_"), match.end())
    if re.fullmatch(r"[a-z]{2}|[A-Z]{2}", top):
        return not (is_code and top in ("to", "mm", "mv"))
    return len(name) > 2 and not is_code


_LETTERS = "0-9A-Za-zÀ-ӿḀ-ỿ"  # not of scripts without spaces, or a sentence would go with it
# Markdown escapes marks, HTML writes "&amp;", and a quote after one letter opens a string literal.
_OF_A_USER = (
    rf"(?:[{_LETTERS}_.+-]|\\[_.+-]|&(?:amp;)?"
    rf"|(?:(?<=[OoDd])|(?<=[A-Za-z]{{2}}))['’](?=\w))"
)

EMAIL = Shape(
    "<EMAIL>",
    hint=r"(?:[^\s]@|%40)[^\s@.]+\.",
    pattern=rf"{START}[{_LETTERS}_]{_OF_A_USER}{{0,63}}+(?:\\?@|%40)"
    + rf"(?:(?:[{_LETTERS}-]|\\-){{1,63}}+\\?\.){{1,8}}"
    # Text taken from a page often runs an address into the phone number after it.
    + rf"(?:xn--[0-9a-z]{{2,24}}|[A-Za-zЀ-ӿ]{{2,24}}(?![0-9A-Za-z])|{_GENERIC}(?=[0-9]{{3}}))",
    accepts=_is_email,
)

_LIKE_A_VERSION = re.compile(r"\d(?:\.\d\d?){3}|\d\d?\.\d\.\d\.\d+|.*\.0")
_RESOLVERS = ("8.8.8.8", "8.8.4.4", "9.9.9.9")
_NUMBERED = re.compile(
    r"(?i)(?:(?:version|\bver|\bv|\brelease|\bbuild|\brev(?:ision)?|firmware|section|chapter"
    r"|clause|\boid|§)s?(?:[\W_]{0,8}|\W(?:is|was|to|number)\W{1,3})"
    r"|(?<!\bip)(?<!addr)(?<!\.src)(?<!\.dst)[=<>~!]=)\Z"
)
_AFTER_A_NAME = re.compile(r"(?:[A-Za-z][-/]|[\^~])\Z")  # as in lib-12.13.14.15
_NETWORK = re.compile(
    r"(?i)(?:\b|_)ip(?:v4|s)?(?:\b|_)|addr|dns|server|host|\b(?:ping|ssh|connect)|proxy|://\Z"
)


def _is_public_v4(match: re.Match[str]) -> bool:
    """Small numbers are a version or a section, unless the words before speak of networks."""
    try:
        address = ipaddress.IPv4Address(match[0])
    except ValueError:
        return False
    lead = before(match)
    if not address.is_global or address.is_multicast or _NUMBERED.search(lead):
        return False
    doubtful = _LIKE_A_VERSION.fullmatch(match[0]) and match[0] not in _RESOLVERS
    if _AFTER_A_NAME.search(lead):
        doubtful = doubtful or max(address.packed) < 100 or address.packed[1] == 0
    return not doubtful or bool(_NETWORK.search(lead))


def _is_public_v6(match: re.Match[str]) -> bool:
    """Two groups, as in `rows[2000::3]`, are a slice."""
    try:
        return ipaddress.IPv6Address(match[0]).is_global and len(re.findall(r"\w+", match[0])) > 2
    except ValueError:
        return False


IP_ADDRESSES = (
    Shape(
        "<IP_ADDRESS>",
        hint=r"\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]",
        pattern=START + r"(?<![0-9]\.)[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?![0-9A-Za-z]|\.[0-9])",
        accepts=_is_public_v4,
    ),
    Shape(
        "<IP_ADDRESS>",
        hint=r"[23][0-9A-Fa-f]{3}:[0-9A-Fa-f]{0,4}:",
        pattern=START + r"[23][0-9A-Fa-f]{3}(?:::?[0-9A-Fa-f]{1,4}){1,7}(?:::)?(?![0-9A-Za-z])",
        accepts=_is_public_v6,
    ),
)

_GAP = "[ \u00a0.\u2011\u2013-]"
_DIGITS = "0-9٠-٩۰-۹०-९০-৯๐-๙０-９"
_END = r"(?:(?=x[0-9])|(?![0-9A-Za-z]|[.-][0-9]))"  # an extension may follow
_LABEL = r"(?i:tel|phone|mobile|cell|fax|call|whatsapp|tél|tlf|telp|puh|тел|τηλ|đt|sđt)"
# The word for telephone in the languages that have rules, without its endings.
_TELEPHONE = (
    "(?i:t[eé]l[eé](?:f[oó]|ph[oó])o?n|telepon|puhelin|điện thoại|телефон|τηλ[έε]φ[ωώ]ν|טלפון|هاتف"
    "|تلي?فو?ن|جوال|ফোন|মোবাইল|फ\u093c?ोन|\u095eोन|दूरभाष|मोबाइल|โทร|전화|电话|電話|手机|手機|携帯)"
)
_NUMBER_IS = (
    "(?i:number|no|nr|us|me|is|at|on|ist|est|es|é|è|nummer|numer|numarası|číslo|номер|नंबर|নম্বর)"
)


def _digits(text: str) -> int:
    return sum(map(str.isdigit, text))


_THOUSANDS = re.compile(r"\+([0-9]{1,3})([ \u00a0.])((?:[0-9]{3}\2)*[0-9]{3})(\.[0-9]{1,2})?")
_CURRENCY = r"(?:[$€£¥₽₹]|\b(?:USD|EUR|GBP|CHF|JPY|CNY|RUB|SEK|NOK|DKK|PLN|CZK|kr|zł|Kč|руб)\b)"
_AFTER_AN_AMOUNT = re.compile(rf",[0-9]{{1,2}}\b|\s?(?:%|{_CURRENCY}|(?:euro|dollar)s?\b)")
_SIX_DIGIT_COUNTRIES = ("298", "299", "376", "508", "681", "687")


def _is_amount(match: re.Match[str]) -> bool:
    """Many countries write phone numbers in threes too: a code, and nine digits that start with
    no 0. Those are amounts only where they are round millions, or stand beside a currency."""
    if not (parts := _THOUSANDS.fullmatch(match[0])):
        return False
    code, _, rest, decimals = parts.groups()
    lead = before(match)
    if re.search(rf"(?:{_LABEL}|{_TELEPHONE}\w*)(?:[ _]?{_NUMBER_IS})*\W*\Z", lead):
        return False
    could_be_dialled = rest[0] != "0" and (
        (_digits(rest) == 9 and len(code) > 1 and code[0] not in "17")
        or (_digits(rest) == 6 and code in _SIX_DIGIT_COUNTRIES)
    )
    return not could_be_dialled or bool(
        decimals
        or re.search(r"000.000\Z", rest)
        or re.search(rf"{_CURRENCY}\s?\Z", lead)
        or _AFTER_AN_AMOUNT.match(match.string, match.end())
    )


def _is_international(match: re.Match[str]) -> bool:
    """Not a signed number, a sum, or a date or row of small numbers on a line of a diff."""
    if _is_amount(match):
        return False
    number = match[0]
    groups = re.findall(r"[0-9]+", number)
    if len(groups) == 1:
        return _digits(number) == 11 if number[1] == "1" else 11 <= _digits(number) <= 13
    return (
        _digits(number) >= (11 if number[1] == "1" else 9)
        and not re.fullmatch(r"\+[0-9]+\.[0-9]+(?: .*)?", number)
        and sum(len(group) == 1 for group in groups) <= 2
    )


def _is_dialled(match: re.Match[str]) -> bool:
    """Three bare numbers may be a list. A list has no leading 0, and no word that offers a call."""
    lead = before(match)
    if _digits(match[0]) < 10 or re.search(r"\d\s+\Z", lead):
        return False
    offer = (
        rf"\b{_LABEL}\b|{_TELEPHONE}|(?i:\b(?:contact|reach|dial|ring|text me|hotline|office)\b)"
    )
    return bool(re.search(r"\b0", match[0]) or re.search(offer, lead))


def _is_labelled_number(match: re.Match[str]) -> bool:
    number, year = match["found"], "(?:1[5-9]|20)[0-9]{2}"
    others = (
        rf"\d+\.\d+$|{year}-[01][0-9]-|{year}\D{year}$|(?:\d{{1,2}} ){{5}}|\d{{1,3}}(?:\D000)+$"
    )
    is_bare_argument = number.isdigit() and match["label"].lower() in ("call", "cell")
    return 7 <= _digits(number) <= 15 and not re.match(others, number) and not is_bare_argument


PHONES = (
    Shape(
        "<PHONE>",
        hint="[+][1-9][0-9 \u00a0.()\u2011\u2013-]{8}",
        pattern=rf"\+(?:(?<=\\[nrt].)|(?<![0-9A-Za-z)\]+].))[1-9](?:[0-9]{{10,12}}|[0-9]{{0,2}}"
        rf"(?:{_GAP}?\([0-9]{{1,4}}\){_GAP}?|\)?{_GAP})[0-9]{{1,11}}"
        rf"(?:{_GAP}[0-9]{{2,8}}){{0,4}}){_END}",
        accepts=_is_international,
    ),
    Shape(  # North American
        "<PHONE>",
        hint=rf"[0-9]{{3}}{_GAP}[0-9]{{4}}",
        pattern=rf"(?=[0-9(]){START}(?<![0-9][.-])(?:1{_GAP}?)?(?:\([0-9]{{3}}\){_GAP}?[0-9]{{3}}{_GAP}"
        rf"|[0-9]{{3}}(?P<gap>[.\u2011\u2013-])[0-9]{{3}}(?P=gap))[0-9]{{4}}(?![0-9]|[.-][0-9])",
    ),
    Shape(  # three groups between spaces, where they are no part of a row of numbers
        "<PHONE>",
        hint=r"[0-9]\)? [0-9]{3,4} [0-9]{4}",
        pattern=rf"(?=[0-9(]){START}(?<![0-9][ .,-])(?:[2-9][0-9]{{2}} [2-9][0-9]{{2}}"
        r"|(?:0[1-9][0-9]{0,2}|\(0[1-9][0-9]{0,2}\)) [0-9]{3,4}) (?![0-9]000)[0-9]{4}"
        r"(?![0-9A-Za-z]|[ .,-][0-9])",
        accepts=_is_dialled,
    ),
    Shape(  # any national form, after a word that announces it
        "<PHONE>",
        hint=f"(?:{_LABEL}|{_TELEPHONE})[^0-9\n]{{0,24}}"
        f"[{_DIGITS}][{_DIGITS} \u00a0.()/\u2011\u2013-]{{6}}",
        pattern=rf"(?:{START}|(?<=[a-z])(?=Phone))"
        rf"(?P<label>{_TELEPHONE}[^\s\d:：.,=*|\\\"'(]{{0,12}}|(?<![Ͱ-ӿ]){_LABEL})"
        rf"(?:[ _]?{_NUMBER_IS}){{0,3}}(?:\\[nt]|[ \t\u00a0\u200e\u200f.:：=#*|\"'\\]){{0,8}}"
        rf"(?P<found>(?:(?:\d ?)?\(\d{{1,5}}\) ?)?\d{{1,12}}"
        rf"(?:(?:{_GAP}|/)\d{{2,8}}){{0,4}}){_END}",
        accepts=_is_labelled_number,
    ),
)
