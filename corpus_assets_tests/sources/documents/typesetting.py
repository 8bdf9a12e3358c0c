"""PDFs with each line where a test puts it, for layouts that no program at hand would write."""

from pathlib import Path

FILES = Path(__file__).with_name("files")


def pdf(*pages, turned=False):
    """Each page is a list of (x, y, text), in the order of drawing. Letters are 10 points high."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for lines in pages:
        drawn = "0 1 -1 0 800 0 cm\n" * turned
        drawn += "".join(f"BT /F 10 Tf {x} {800 - y} Td ({text}) Tj ET\n" for x, y, text in lines)
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 800 800]/Rotate {90 * turned}"
            f"/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(drawn)}>>\nstream\n{drawn}endstream",
        ]
    parts, at, table = ["%PDF-1.4\n"], 9, ["0000000000 65535 f \n"]
    for number, each in enumerate(objects, 1):
        table.append(f"{at:010} 00000 n \n")
        parts.append(f"{number} 0 obj\n{each}\nendobj\n")
        at += len(parts[-1])
    trailer = f"trailer<</Root 1 0 R/Size {len(table)}>>\nstartxref\n{at}\n%%EOF"
    return "".join([*parts, f"xref\n0 {len(table)}\n", *table, trailer]).encode()
