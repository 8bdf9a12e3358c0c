"""Formulas as TeX: the source that a page carries, or else its MathML put into TeX."""

import re

from lxml.etree import _Element

_LAYOUTS = {
    "mfrac": r"\frac{{{}}}{{{}}}",
    "mroot": r"\sqrt[{1}]{{{0}}}",
    "msup": "{}^{{{}}}",
    "msub": "{}_{{{}}}",
    "msubsup": "{}_{{{}}}^{{{}}}",
    "mover": r"\overset{{{1}}}{{{0}}}",
    "munder": r"\underset{{{1}}}{{{0}}}",
    "munderover": "{}_{{{}}}^{{{}}}",
}
_SIGNS = {0x2061: " ", 0x2062: "", 0x2063: "", 0x2064: " ", ord("{"): r"\{", ord("}"): r"\}"}
_OF_IMAGE = re.compile(r"(?<![a-z])(math|(la|mime|math)?tex|formula(inl|dsp)|equation)(?![a-z])")
_OF_SERVICE = re.compile(r"latex\.php|latex\.codecogs|/math/render|tex\.cgi|equation\?tex")
_DELIMITED = re.compile(r"\$|\\[(\[]|\\begin\{(equation|align|eqnarray|gather)")
_STYLED = re.compile(r"\{\\(?:display|text)style (.*)\}")


def formula_in(element: _Element) -> str | None:
    """Return the formula that an element stands for, between dollar signs, if it holds one."""
    tex, is_displayed = None, False
    if element.tag == "script":
        tex, is_displayed = element.text, "display" in element.get("type", "")
    elif (math := next(element.iter("math", "m:math", "mml:math"), None)) is not None:
        notes = (n.text for n in math.iter("annotation") if "tex" in n.get("encoding", "").lower())
        tex = next(notes, None) or math.get("alttext") or _tex(math)
        is_displayed = math.get("display") == "block"
    elif (image := next(element.iter("img"), None)) is not None:
        parent = image.getparent()
        names = f"{image.get('class')} {parent is not None and parent.get('class')}"
        if _OF_IMAGE.search(names.lower()) or _OF_SERVICE.search(image.get("src", "")):
            tex = image.get("alt")
    if not tex or not (tex := " ".join(tex.split())):
        return None
    if _DELIMITED.match(tex):
        return tex
    sign = "$$" if is_displayed else "$"
    return f"{sign}{(styled[1] if (styled := _STYLED.fullmatch(tex)) else tex).strip()}{sign}"


def _tex(element: _Element, depth: int = 0) -> str:
    tag = str(element.tag).rpartition(":")[2]
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    if not len(element) or depth > 100:
        text = "".join(map(str, element.itertext())).translate(_SIGNS)
        return rf"\text{{{text}}}" if tag == "mtext" else text.strip() or " " * (tag != "none")
    parts = [_tex(child, depth + 1) for child in element]
    if tag == "mfrac" and re.fullmatch(r"0[a-z]*", element.get("linethickness", "")):
        return "{" + r" \atop ".join(parts) + "}"
    if (layout := _LAYOUTS.get(tag)) and len(parts) == 2 + tag.endswith(("subsup", "underover")):
        if layout.startswith("{}") and len(element[0]) and not parts[0].endswith((")", "]")):
            parts[0] = f"{{{parts[0]}}}"
        return layout.format(*parts)
    if tag == "mmultiscripts":
        tags = [str(child.tag).rpartition(":")[2] for child in element]
        at = tags.index("mprescripts") if "mprescripts" in tags else len(tags)
        return _scripts(parts[at + 1 :], "{}") + parts[0] + _scripts(parts[1:at], "")
    if tag == "mfenced":
        return element.get("open", "(") + ", ".join(parts) + element.get("close", ")")
    if tag == "mtable":
        return r"\begin{matrix} " + r" \\ ".join(parts) + r" \end{matrix}"
    if tag in ("mtr", "mlabeledtr"):
        return " & ".join(parts)
    own = [element.text, *(child.tail for child in element)]
    row = "".join((text or "").strip() + part for text, part in zip(own, [*parts, ""], strict=True))
    return rf"\sqrt{{{row}}}" if tag == "msqrt" else row


def _scripts(parts: list[str], base: str) -> str:
    marks = "".join(f"{'_^'[at % 2]}{{{part}}}" for at, part in enumerate(parts) if part)
    return marks and base + marks
