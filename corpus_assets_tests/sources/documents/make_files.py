"""Writes `files/` from `originals/` with real programs, so that the tests need none of them.

Run it with a Python that has LibreOffice's `uno`. On Debian that is /usr/bin/python3, after:
apt install libreoffice-{writer,impress,calc} python3-uno hyphen-en-us fonts-crosextra-carlito \
    fonts-dejavu-core pandoc poppler-utils qpdf
"""

import re
import subprocess
import tempfile
import time
from pathlib import Path

import uno
from com.sun.star.beans import NamedValue, PropertyValue
from com.sun.star.connection import NoConnectException

ORIGINALS, FILES = Path(__file__).with_name("originals"), Path(__file__).with_name("files")
FILTERS = {
    ".pdf": "writer_pdf_Export",
    ".docx": "MS Word 2007 XML",
    ".odt": "writer8",
    ".rtf": "Rich Text Format",
    ".pptx": "Impress MS PowerPoint 2007 XML",
    ".xlsx": "Calc MS Excel 2007 XML",
}
TYPESET = """<?xml version="1.0" encoding="UTF-8"?>
<office:document {names} office:mimetype="application/vnd.oasis.opendocument.text">
<office:styles>
<style:style style:name="P" style:family="paragraph">
<style:paragraph-properties fo:text-align="justify" {paragraph}/>
<style:text-properties fo:font-family="Carlito" fo:font-size="10pt" fo:hyphenate="true"
 style:font-family-complex="DejaVu Sans" fo:language="en" fo:country="US"/></style:style>
<style:style style:name="H" style:family="paragraph">
<style:text-properties fo:font-family="Carlito" fo:font-size="14pt"/></style:style>
</office:styles>
<office:automatic-styles><style:page-layout style:name="Page">
<style:page-layout-properties fo:page-width="13cm" fo:page-height="8cm" fo:margin="0.6cm">
<style:columns fo:column-count="{columns}" fo:column-gap="0.6cm"/></style:page-layout-properties>
<style:header-style><style:header-footer-properties fo:margin-bottom="0.4cm"/></style:header-style>
<style:footer-style><style:header-footer-properties fo:margin-top="0.4cm"/></style:footer-style>
</style:page-layout></office:automatic-styles>
<office:master-styles><style:master-page style:name="Standard" style:page-layout-name="Page">
{furniture}</style:master-page></office:master-styles>
<office:body><office:text>{body}</office:text></office:body></office:document>"""
FURNITURE = """<style:header><text:p text:style-name="P">Keepers of the North</text:p>
</style:header><style:footer><text:p text:style-name="P">Page <text:page-number
 text:select-page="current"/></text:p></style:footer>"""


def run(*command):
    subprocess.run(command, check=True)


def told(**values):
    return tuple(PropertyValue(Name=name, Value=value) for name, value in values.items())


def convert(desktop, source, *names, **options):
    document = desktop.loadComponentFromURL(source.as_uri(), "_blank", 0, told(Hidden=True))
    for path in (FILES / name for name in names):
        document.storeToURL(path.as_uri(), told(FilterName=FILTERS[path.suffix], **options))
    document.close(True)


def typeset(name, scratch, **layout):
    """Return a text as a flat OpenDocument file, on small pages."""
    names = " ".join(re.findall(r'xmlns:\S+"', (ORIGINALS / "minutes.fodt").read_text()))
    body = "".join(
        f'<text:p text:style-name="{"H" if each[0] == "#" else "P"}">{each.strip("# ")}</text:p>'
        for each in (ORIGINALS / name).read_text().strip().split("\n\n")
    )
    (path := scratch / f"{name}.fodt").write_text(TYPESET.format(names=names, body=body, **layout))
    return path


def write_all(desktop, scratch):
    for kind in ("docx", "odt", "rtf", "epub", "pptx", "ipynb"):
        run("pandoc", "-s", ORIGINALS / "handbook.md", "-o", FILES / f"handbook.{kind}")
    convert(desktop, FILES / "handbook.docx", "handbook.pdf")
    minutes = ORIGINALS / "minutes.fodt"
    convert(desktop, minutes, "minutes.docx", "minutes.odt", "minutes.rtf")
    convert(desktop, minutes, "locked.odt", Password="harbour")
    key = (NamedValue("OOXPassword", "harbour"), NamedValue("CryptoType", "Standard"))
    key = uno.Any("[]com.sun.star.beans.NamedValue", key)
    convert(desktop, minutes, "locked.docx", EncryptionData=key)
    convert(desktop, ORIGINALS / "talk.fodp", "talk.pptx")
    convert(desktop, ORIGINALS / "budget.fods", "budget.xlsx")
    indented = {"paragraph": 'fo:text-indent="0.5cm"', "columns": 2, "furniture": FURNITURE}
    convert(desktop, typeset("essay.txt", scratch, **indented), "essay.pdf")
    leftward = 'style:writing-mode="rl-tb" fo:margin-bottom="0.4cm"'
    leftward = typeset("right-to-left.txt", scratch, paragraph=leftward, columns=1, furniture="")
    convert(desktop, leftward, "right-to-left.pdf")

    essay, small = FILES / "essay.pdf", FILES / "right-to-left.pdf"
    run("qpdf", "--encrypt", "harbour", "harbour", "256", "--", small, FILES / "locked.pdf")
    run("pdftoppm", "-png", "-mono", "-r", "50", "-singlefile", essay, scratch / "scan")
    FILTERS[".pdf"] = "draw_pdf_Export"
    convert(desktop, next(scratch.glob("scan.*")), "scan.pdf")
    run("qpdf", "--empty", "--pages", small, FILES / "scan.pdf", "--", FILES / "partly-scanned.pdf")
    # As some printer drivers write it: nothing says which letter a glyph is.
    (FILES / "nonsense.pdf").write_bytes(essay.read_bytes().replace(b"/ToUnicode", b"/NoUnicode"))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        address = f"pipe,name={Path(scratch).name};urp;"
        profile = f"-env:UserInstallation=file://{scratch}/profile"
        with subprocess.Popen(["soffice", "--headless", profile, f"--accept={address}"]):
            local = uno.getComponentContext().ServiceManager
            resolver, office = local.createInstance("com.sun.star.bridge.UnoUrlResolver"), None
            while office is None:
                try:
                    office = resolver.resolve(f"uno:{address}StarOffice.ServiceManager")
                except NoConnectException:
                    time.sleep(0.5)
            desktop = office.createInstance("com.sun.star.frame.Desktop")
            try:
                write_all(desktop, Path(scratch))
            finally:
                desktop.terminate()


if __name__ == "__main__":
    main()
