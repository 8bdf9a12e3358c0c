"""Reads a Jupyter notebook: its prose and its code, without what the code put out."""

import json
import re

from corpus_assets.sources.documents.document import Document, fenced

_DATA = r"data:[\w/+.-]*;base64,[A-Za-z0-9+/=]*(?:\s+[A-Za-z0-9+/=]{60,})*"
_PICTURE = re.compile(rf"!\[[^\]]*\]\((?:attachment:|{_DATA})[^)]*\)|<img\b[^>]*;base64,[^>]*>")
_ENCODED = re.compile(rf"{_DATA}|[A-Za-z0-9+/]{{400,}}=*")


def parse(content: bytes) -> Document:
    notebook, texts = json.loads(content), []
    about = notebook.get("metadata", {})
    language = (about.get("kernelspec") or {}).get("language")
    language = language or (about.get("language_info") or {}).get("name") or ""
    for sheet in notebook.get("worksheets") or [notebook]:  # the former are of format 3
        for cell in sheet["cells"]:
            source = "".join(cell.get("source") or cell.get("input") or "")
            is_code = cell["cell_type"] == "code"
            text = _ENCODED.sub("…", source if is_code else _PICTURE.sub("", source))
            if text := text.strip("\n").rstrip():
                mark = "#" * cell["level"] + " " if cell["cell_type"] == "heading" else ""
                texts.append(fenced(text, language) if is_code else mark + text)
    return Document("\n\n".join(texts), about.get("title"))
