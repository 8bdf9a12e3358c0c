"""Reads the visible sheets of a workbook, each cell as text. A formula gives its saved value."""

import io

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from corpus_assets.sources.documents import package
from corpus_assets.sources.documents.document import locked


def parse(content: bytes) -> dict[str, list[list[str]]]:
    package.require_unlocked(content)
    if content.startswith(b"PK"):
        package.opened(content).close()
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError:
        raise locked() from None
    return {
        sheet.name: [
            list(map(_text, row))
            for row in book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
        ]
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    }


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # as many figures as a spreadsheet shows
    return str(value).lower() if isinstance(value, bool) else str(value)
