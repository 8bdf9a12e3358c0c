"""How pages and documents write raised, lowered and struck text, and the numbers of list items."""

import re

_OPEN, _CLOSE = "\ufdd3\ufdd4"  # noncharacters, which `with_scripts` takes out again
MARKS = {
    "sup": ("^" + _OPEN, _CLOSE),
    "sub": ("_" + _OPEN, _CLOSE),
    "q": ("“", "”"),
    **dict.fromkeys(["del", "s", "strike"], ("~~", "~~")),
}
_SCRIPT = re.compile(rf"([\^_]){_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}(?=(.?))", re.DOTALL)
_FRACTION = re.compile(rf"\^{_OPEN}(\d+){_CLOSE}[/⁄]_{_OPEN}(\d+){_CLOSE}")
_UNMISTAKABLE = re.compile(r"\[.*\]|[*†‡§®™©°′″,]*|TM|SM")
_ORDINAL = re.compile(r"st|nd|rd|th|er|re|ème")
_ROMAN = list(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)


def numeral(number: int, style: str) -> str:
    """Write an item's number in letters for the style `a` or `A`, or as Roman for `i` or `I`."""
    label = ""
    if style in ("a", "A") and number > 0:
        while number:
            number, letter = divmod(number - 1, 26)
            label = chr(ord("a") + letter) + label
    elif style in ("i", "I") and 0 < number < 4000:
        for value, letters in _ROMAN:
            label, number = label + letters * (number // value), number % value
    return (label.upper() if style.isupper() else label) or str(number)


def with_scripts(text: str) -> str:
    """Write out what lies between the `MARKS` of raised and lowered text."""
    text = _FRACTION.sub(_fraction, text) if _OPEN in text else text
    found = 1
    while found and _OPEN in text:
        text, found = _SCRIPT.subn(_script, text)
    return text.replace(_OPEN, "").replace(_CLOSE, "")


def _before(found: re.Match[str]) -> str:
    return found.string[max(found.start() - 1, 0) : found.start()]


def _fraction(found: re.Match[str]) -> str:
    is_mixed = _before(found).isdigit()
    return f"{' ' * is_mixed}{found[1]}/{found[2]}"


def _script(found: re.Match[str]) -> str:
    """Write raised or lowered text so that it cannot be read as part of its neighbours."""
    sign, whole, after = found.groups()
    text, before = whole.strip(), _before(found)
    is_ordinal = sign == "^" and before.isdigit() and _ORDINAL.fullmatch(text)
    if is_ordinal or _UNMISTAKABLE.fullmatch(text):
        return whole
    if re.fullmatch(r"[-+−]?\d+", text):
        is_plain = not after.isdigit()
    else:
        is_plain = (len(text) == 1 and not after.isalnum()) or re.fullmatch(
            r"\([^()]*\)", text
        ) is not None
    return sign + (text if is_plain else f"({text})") + " " * whole[-1].isspace()
