"""The keys here are noise, put together at run time so that no scanner takes them for real."""

import base64
import json
import random
import string

import pytest

from corpus_assets.cleaning.redaction.redact import for_display
from corpus_assets_tests.cleaning.applying import edited, pair, run


def noise(size, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(size).choices(alphabet, k=size))


BODY = base64.encodebytes(random.Random(0).randbytes(120)).decode().split()
KEY = [f"-----BEGIN RSA {'PRIVATE'} KEY-----", *BODY, f"-----END RSA {'PRIVATE'} KEY-----"]
AWS_ID = "AKIA" + noise(16, string.ascii_uppercase)

FOUND = {
    "<EMAIL>": [
        *("jo@example.com", "first.last+tag@mail.example.co.uk", "o'neil@example.photography"),
        *("JO@EXAMPLE.ORG", "josé@exämple.de", "jo%40example.com"),
        *("dara\\_quill@example.org", "d’arcy.quill@example.org", "quill&daughters@example.org"),
        *("ma'ayan@example.org", "a&amp;b@example.org", "jo\\@my\\-host\\.org", "việt@example.vn"),
        "jo@example.xn--p1ai",
    ],
    "<IP_ADDRESS>": ["93.184.216.34", "8.8.8.8", "2606:2800:220:1::1946"],
    "<PHONE>": [
        *("(415) 555-0134", "415-555-0134", "415.555.0134", "1-800-555-0134", "415 555 0134"),
        *("+1 415 555 0134", "+1 (415) 555-0134", "+14155550134", "+44 20 7946 0958"),
        *("+44 (0)20 7946 0958", "+33 1 99 00 12 34", "020 7946 0958"),
    ],
    "<SECRET>": [
        AWS_ID,
        *(prefix + noise(36) for prefix in ("ghp_", "npm_", "hf_", "sk_live_", "glpat-", "AIza")),
        *(prefix + noise(48) for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "github_pat_")),
        "xoxb-" + f"123456789012-123456789012-{noise(24)}",
        f"eyJ{noise(20)}.eyJ{noise(40)}.{noise(43)}",
    ],
    "<PRIVATE_KEY>": [
        *(each.join(KEY) for each in ("\n", "\r\n", "\\n", '\\n" +\n    "', "\n# ")),
        "\n".join([KEY[0], "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A1B", "", *KEY[1:]]),
    ],
}
SETTINGS = ["{}", "Use {}, please.", 'x = "{}"', "a\\n{}\\nb", "请用{}。", "<{}>", "u'{}'"]


@pytest.mark.parametrize("placeholder", FOUND)
def test_each_shape_is_replaced_in_each_setting(placeholder):
    texts = [setting.format(value) for value in FOUND[placeholder] for setting in SETTINGS]
    expected = [setting.format(placeholder) for _ in FOUND[placeholder] for setting in SETTINGS]
    assert for_display(texts) == expected
    step = "redact_secrets" if placeholder in ("<SECRET>", "<PRIVATE_KEY>") else "redact_pii"
    assert edited(step, *texts) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (json.dumps("给maría.garcía@example.com"), '"\\u7ed9<EMAIL>"'),
        ("**Phone:** 9876543210", "**Phone:** <PHONE>"),
        ("| Phone | 9876543210 |", "| Phone | <PHONE> |"),
        ("Telefon:\\n9876543210", "Telefon:\\n<PHONE>"),
        ("ping 1.2.3.4", "ping <IP_ADDRESS>"),
        ("http://93.184.216.34:80/a", "http://<IP_ADDRESS>:80/a"),
        ("visitor-93.184.216.34", "visitor-<IP_ADDRESS>"),
        ("mail/jo@example.com.txt", "mail/<EMAIL>"),
        ("mail/jo@example.de.txt", "mail/<EMAIL>"),
        ("jo@example.co.uk.json", "<EMAIL>"),
        ("jo@example.com415-555-0134", "<EMAIL><PHONE>"),
        ("jo@163.com", "<EMAIL>"),
        ("ip.addr==93.184.216.34", "ip.addr==<IP_ADDRESS>"),
        ("+44 20 7946 0958x12", "<PHONE>x12"),
        (f"Bearer%20ghp_{noise(36)}", "Bearer%20<SECRET>"),
        (f"\\u0022ghp_{noise(36)}", "\\u0022<SECRET>"),
        (f"\x1b[1;32mghp_{noise(36)}", "\x1b[1;32m<SECRET>"),
        ("Tel.: 030 1234567.", "Tel.: <PHONE>."),
        ("call me at 555-0134", "call me at <PHONE>"),
        (f"aws_secret_access_key = {noise(40)}", "aws_secret_access_key = <SECRET>"),
        (f"AccountKey={noise(86)}==;x", "AccountKey=<SECRET>;x"),
        ("\n".join([*KEY[:3], "Cut short."]), "<PRIVATE_KEY>\nCut short."),
    ],
)
def test_some_are_told_by_what_comes_before(text, expected):
    assert for_display([text]) == [expected]


TELEPHONE = [
    *(
        "هاتف",
        "Телефон",
        "টেলিফোন",
        "Telefon",
        "Tlf.",
        "Telefonnummer",
        "Τηλέφωνο",
        "Phone",
        "تلفن",
    ),
    *("Teléfono", "Puhelin", "Téléphone", "טלפון", "फ़ोन नंबर", "Telefonszám", "Telepon", "тел."),
    *("Telefono", "電話番号", "전화번호", "Telefoon", "Numer telefonu", "Telefone", "โทรศัพท์"),
    *("Telefon numarası", "Điện thoại", "电话号码"),
]


@pytest.mark.parametrize("number", ["012 345 67 89", "8 (495) 123-45-67", "۰۲۱-۱۲۳۴۵۶۷۸"])
def test_a_number_after_the_word_for_telephone_is_found_in_each_language(number):
    texts = [f"{word}{gap}{number}." for word in TELEPHONE for gap in (": ", " ")]
    expected = [text.replace(number, "<PHONE>") for text in texts]
    assert for_display(texts) == edited("redact_pii", *texts) == expected
    assert for_display(["Reach us on 415 867 5309"]) == ["Reach us on <PHONE>"]


@pytest.mark.parametrize("depth", [1, 2])
def test_the_word_for_telephone_is_found_where_json_has_escaped_it(depth):
    def written(number):
        texts = [*({word: number} for word in TELEPHONE), *(f"{w}：{number}" for w in TELEPHONE)]
        texts.append({"订单": "13812345678", "größe": "012 345 67 89"})
        for _ in range(depth):
            texts = list(map(json.dumps, texts))
        return texts

    texts = written("012 345 67 89")
    assert for_display(texts) == edited("redact_pii", *texts) == written("<PHONE>")


def test_escaped_text_is_redacted_as_its_plain_form_is():
    rng = random.Random(0)
    words = ["Tél.\u00a0: 01\u00a023\u00a045\u00a067\u00a089", "415\u2011555\u20112671", "é"]
    words += ["josé@example.com", "Tel:\t030 1234567", AWS_ID, "😀", "8.8.8.8", "订单", "12"]
    texts = [", ".join(rng.choices(words, k=4)) for _ in range(200)]
    expected = for_display(texts)
    assert not any(word in "".join(expected) for word in ("89", "2671", "jos", "4567", AWS_ID))
    for _ in range(2):
        texts, expected = (list(map(json.dumps, each)) for each in (texts, expected))
        assert edited("redact_secrets", *edited("redact_pii", *texts)) == expected


def test_versions_and_ordinary_code_are_left_alone():
    texts = [
        *("version 12.4.55.102", "v10.20.30.40", '__version__ = "21.13.14.15"', "pkg==11.22.33.44"),
        *("1.2.3.4", "2.3.1.26. Title", "Chrome/120.0.60.71", "lib-12.13.14.15.zip", "14.0.1.500"),
        *("1.3.16.11.44.1", "127.0.0.1", "10.0.0.5", "192.168.1.20", "0.0.0.0", "255.255.255.0"),
        *("999.1.22.33", "::1", "fe80::1", "rows[2000::3]", "2024:12:25 10:11:12", "std::map"),
        *(
            "logo@2x.png",
            "logo@1.5x.png",
            "lib@latest.min.js",
            "react@18.2.0",
            "git@example.com:a/b.git",
            "@app.route('/')",
            "x@w.data",
        ),
        *("a@b.T", "q@self.keys", "x@weights.transpose()", "2024-01-15 10:30:00 +0100", "1-2-3"),
        *("x@weights.to(device)", "x@layer.data", "node@18.0.0-rc.ts", "logo@2x.en.png"),
        *("1700000000", "x = a+12345678901", "+3.14159265358", "+2024-01-15", "100 200 3000"),
        *("Try batch sizes 256 512 1024 in turn.", "shape: 512 512 1024", "widths of 320 640 1280"),
        *("telephones 1876-1900", "Telefon 1 000 000", "учитель 1234567"),
        *("ISBN 978-3-16-148410-0", "512 256 1024 2048", "call 4199400", "hotel 1234567"),
        *("sk-learn-is-a-library-for-machine-learning", "hf_hub_download", f"sha = {noise(40)}"),
        f'if line == "{KEY[0]}": read_until("{KEY[-1]}")',
    ]
    assert for_display(texts) == texts


def test_display_takes_anything():
    assert for_display([]) == []
    assert for_display(["", None, "\ud83d jo@example.com"]) == ["", None, "? <EMAIL>"]


def test_each_kind_can_be_turned_off():
    text = "jo@example.com 93.184.216.34 415-555-0134"
    step = {"redact_pii": {"emails": False, "phones": False}}
    assert edited(step, text) == ["jo@example.com <IP_ADDRESS> 415-555-0134"]
    step = {"redact_pii": {"ip_addresses": False}}
    assert edited(step, pair(text, text)) == [["<EMAIL> 93.184.216.34 <PHONE>"] * 2]


def test_json_stays_json_and_hides_nothing_in_escapes():
    meta = (
        r'{"to":["a\njo\u0040example.com"],"phone":4155550134,"n":4155550134,"jo@example.com":1.5,'
        r'"arguments":"{\"cc\": \"x\\njo@example.com\"}"}'
    )
    (row,) = run("redact_pii", [{"text": "a", "meta": meta}]).documents.to_pylist()
    assert json.loads(row["meta"]) == {
        "to": ["a\n<EMAIL>"],
        "phone": "<PHONE>",
        "n": 4155550134,
        "<EMAIL>": 1.5,
        "arguments": json.dumps({"cc": "x\n<EMAIL>"}),
    }


def test_no_value_is_lost_where_keys_become_the_same():
    meta = json.dumps({"jo@example.com": 1, "al@example.com": 2, "<EMAIL>2": 3})
    (row,) = run("redact_pii", [{"text": "a", "meta": meta}]).documents.to_pylist()
    assert json.loads(row["meta"]) == {"<EMAIL>": 1, "<EMAIL>3": 2, "<EMAIL>2": 3}


def test_origins_stay_unique_where_file_names_are_redacted():
    rows = [{"text": "a", "record": 0, "file": f"{name}@example.com/1"} for name in ("a", "b")]
    files = run("redact_pii", rows).documents["file"].to_pylist()
    assert len(set(files)) == 2 and all(name.startswith("<EMAIL>/1~") for name in files)


def test_a_signed_amount_is_no_phone_number():
    amounts = [
        *("+250 000 000", "+250.000.000", "+250\u00a0000\u00a0000", "+2 345 678 901"),
        *("+431 207 118", "+12 345 678 901", "+34 500 000 000", "+48 050 123 456"),
        *("+12 500 300.50", "+34 612 345 678 €", "EUR +34 612 345 678", "+34 612 345 678,25"),
        "+1 234 567 890 123",
    ]
    texts = [f"Turnover rose by {amount} in the year." for amount in amounts]
    assert edited("redact_pii", *texts) == texts


def test_a_phone_number_in_threes_is_still_one():
    numbers = ["+34 612 345 678", "+420 601 123 000", "+376 712 345", "Tel. +250 000 000"]
    expected = ["See <PHONE>, ok."] * 3 + ["See Tel. <PHONE>, ok."]
    assert edited("redact_pii", *(f"See {number}, ok." for number in numbers)) == expected
