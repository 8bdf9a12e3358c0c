"""Formulas as TeX: the source that a page carries, or else its MathML put into TeX."""

import re

from corpus_assets.sources.crawl.tags import Tags, unescaped

MATH = ("math", "m:math", "mml:math")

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


def formula_in(tags: Tags, element: int) -> str | None:
    """Return the formula that an element stands for, between dollar signs, if it holds one."""
    tex, is_displayed = None, False
    if (found := next(tags.find(element, *MATH, "img"), None)) is None:
        return None
    if tags.names[found] != "img":
        notes = tags.find(found, "annotation")
        sources = (tags.text(n) for n in notes if "tex" in (tags.get(n, "encoding") or "").lower())
        tex = next(sources, None) or tags.get(found, "alttext") or _tex(tags, found)
        is_displayed = tags.get(found, "display") == "block"
    elif tags.get(found, "alt"):
        names = f"{tags.get(found, 'class')} {tags.get(tags.parents[found], 'class')}"
        if _OF_IMAGE.search(names.lower()) or _OF_SERVICE.search(tags.get(found, "src") or ""):
            tex = tags.get(found, "alt")
    if not tex or not (tex := " ".join(tex.split())):
        return None
    if _DELIMITED.match(tex):
        return tex
    sign = "$$" if is_displayed else "$"
    return f"{sign}{(styled[1] if (styled := _STYLED.fullmatch(tex)) else tex).strip()}{sign}"


def _tex(tags: Tags, element: int) -> str:
    tag, children = tags.names[element].rpartition(":")[2], list(tags.children(element))
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    if not children:
        text = tags.text(element).translate(_SIGNS)
        return rf"\text{{{text}}}" if tag == "mtext" else text.strip() or " " * (tag != "none")
    parts = [_tex(tags, child) for child in children]
    if tag == "mfrac" and re.fullmatch(r"0[a-z]*", tags.get(element, "linethickness") or ""):
        return "{" + r" \atop ".join(parts) + "}"
    if (layout := _LAYOUTS.get(tag)) and len(parts) == 2 + tag.endswith(("subsup", "underover")):
        if (
            layout.startswith("{}")
            and tags.ends[children[0]] > children[0] + 1
            and not parts[0].endswith((")", "]"))
        ):
            parts[0] = f"{{{parts[0]}}}"
        return layout.format(*parts)
    if tag == "mmultiscripts":
        names = [tags.names[child].rpartition(":")[2] for child in children]
        at = names.index("mprescripts") if "mprescripts" in names else len(names)
        return _scripts(parts[at + 1 :], "{}") + parts[0] + _scripts(parts[1:at], "")
    if tag == "mfenced":
        left, right = tags.get(element, "open"), tags.get(element, "close")
        return (
            ("(" if left is None else left) + ", ".join(parts) + (")" if right is None else right)
        )
    if tag == "mtable":
        return r"\begin{matrix} " + r" \\ ".join(parts) + r" \end{matrix}"
    if tag in ("mtr", "mlabeledtr"):
        return " & ".join(parts)
    own = [tags.texts[at] for at in (element, *(tags.ends[child] for child in children))]
    row = "".join(
        unescaped(text).strip() + part for text, part in zip(own, [*parts, ""], strict=True)
    )
    return rf"\sqrt{{{row}}}" if tag == "msqrt" else row


def _scripts(parts: list[str], base: str) -> str:
    marks = "".join(f"{'_^'[at % 2]}{{{part}}}" for at, part in enumerate(parts) if part)
    return marks and base + marks
