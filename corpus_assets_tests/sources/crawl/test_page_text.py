"""What is kept of a page reads as the page reads, under either extractor."""

import random
import re
from html import escape

import pytest

from corpus_assets_tests.sources.reading import read_bytes

A = "The harbour wall was rebuilt in spring, after two winters of storms had loosened its stones."
B = "Each block was lifted by a small crane on a barge, set in lime mortar, and left for a week."
C = "The council has said that the footpath along the top will open again once the lamps are wired."
MENU = '<ul class="menu"><li><a href="/">Home</a><li><a href="/n">News</a></ul>'
FOOTER = "<footer><p>All rights are reserved by the Harbour Gazette and its writers.</p></footer>"


@pytest.fixture(params=["resiliparse", "trafilatura"])
def text(request):
    def of(body, head="<!DOCTYPE html><html><head><title>Notes</title></head>"):
        page = f"{head}<body>{body}</body></html>".encode()
        ((_, row),) = read_bytes(page, "a.html", extract=request.param)
        return row if isinstance(row, str) else row[0]

    return of


def article(inner):
    return f"{MENU}<main><article><p>{A}</p>{inner}<p>{B}</p><p>{C}</p></article></main>{FOOTER}"


R2 = "<msup><mi>r</mi><mn>2</mn></msup>"
NOTE = '<annotation encoding="application/x-tex">r^2</annotation>'
TEX = f"<math><semantics>{R2}{NOTE}</semantics></math>"
INLINE = {
    "<span>€</span>40 for <b>3</b>–<b>5</b> days at <span>−</span>4": "€40 for 3–5 days at −4",
    '方案<b>不</b>适合<a href="/a">石料</a>和<a href="/b">石灰</a>': "方案不适合石料和石灰",
    "공사는 <b>안</b> 끝났습니다": "공사는 안 끝났습니다",
    "10<sup>6</sup> l and 10<sup>−3</sup> m in 1998<sup>3</sup>.": "10^6 l and 10^−3 m in 1998^3.",
    "2<sup>n+1</sup>, 2<sup>3</sup>4, 2<sup>2<sup>n</sup></sup>": "2^(n+1), 2^(3)4, 2^(2^n)",
    "101<sub>2</sub>, H<sub>2</sub>O, Na<sup>+</sup>": "101_2, H_2O, Na^+",
    '5<span style="vertical-align: super">2</span> m': "5^2 m",
    'the 21<sup>st</sup> Acme<sup>®</sup> in 1998<sup><a href="#n">[3]</a></sup>': (
        "the 21st Acme® in 1998[3]"
    ),
    "now <del>50</del>40 pence": "now ~~50~~40 pence",
    "<ruby>漢<rp>(</rp><rt>かん</rt><rp>)</rp>字<rt>じ</rt></ruby>を書く": "漢字(かんじ)を書く",
    "a <math><mfrac><mn>3</mn><mn>4</mn></mfrac></math> b": r"a $\frac{3}{4}$ b",
    f"a <math><msqrt><mn>1</mn><mo>+</mo>{R2}</msqrt></math> b": r"a $\sqrt{1+r^{2}}$ b",
    f'a <span class="katex">{TEX}<span aria-hidden="true">r2</span></span> b': "a $r^2$ b",
    f'a <span class="mwe-math-element"><span style="display: none">{TEX}</span>'
    '<img alt="r^2"></span> b': "a $r^2$ b",
    'a <span class="MathJax_Preview">r2</span><script type="math/tex">r^2</script> b': "a $r^2$ b",
    f"a <mjx-container><mjx-math>r2</mjx-math>{TEX}</mjx-container> b": "a $r^2$ b",
    'a <img class="latex" alt="r^2"> b <img alt="A boat"> c <img alt="🙂">': "a $r^2$ b c 🙂",
    'on <time>Monday</time>, by <a rel="author" href="/a">Ann</a>': "on Monday, by Ann",
    'a <span class="share">share</span> of <button>OK</button>': "a share of OK",
    'seen<span hidden>not</span><span class="sr-only">not</span><i>\ue001</i> here': "seen here",
    '<b title="a > b">1 &lt; 2 &amp;lt;</b><!-- <p> --><script>"<p>"</script>': "1 < 2 &lt;",
    "a <b<i>broken</b<i> <u a<b>tag</u><?php a ?>": "a broken tag",
    "3<sup>1</sup>⁄<sub>2</sub> and e<sup>∞</sup>": "3 1/2 and e^∞",
    '1<span class="sr-only">+</span><span>1</span>⁄<span>2</span> cups': "1+1⁄2 cups",
    "変数を使って\n  制限する\nDebian 문서\n계층": "変数を使って制限する Debian 문서 계층",
    '<a href="/s">Masons, On Walls, 1998.</a>': "Masons, On Walls, 1998.",
    "one<br>two <q>three</q>": "one\ntwo “three”",
}


@pytest.mark.parametrize("markup", INLINE, ids=range(len(INLINE)))
def test_markup_within_a_paragraph_keeps_its_meaning(text, markup):
    assert text(article(f"<p>{markup}</p>")) == f"{A}\n{INLINE[markup]}\n{B}\n{C}"


CODE = "```\ndef tide(h):\n    return h\n```"
BLOCKS = {
    "<pre>def tide(h):\n\n\treturn  h</pre>": "def tide(h):\n\n\treturn  h",
    "<pre><code><div>def tide(h):</div><div>    return h</div></code></pre>": CODE,
    "<pre><span><b>def</b> tide(h):<br></span><span><i>    </i>return h<br></span></pre>": CODE,
    '<pre><span class="linenos">1</span>def tide(h):\n<span class="linenos">2</span>    '
    "return h<button>Copy</button></pre>": CODE,
    '<div class="fragment"><div>def tide(h):</div>\n<div>&nbsp;   return h</div></div>': CODE,
    '<ul><li>Two of <a href="/g">grey granite</a><li><a href="/l">Lime</a></ul>': (
        "- Two of grey granite\n- Lime"
    ),
    '<p>You will need:</p><ul><li><a href="/g">Granite</a><li><a href="/l">Lime</a></ul>': (
        "You will need:\n- Granite\n- Lime"
    ),
    '<ol start="5"><li><p>Mix.</p><ul><li>Well.</ul><li>Repeat 5.<li value="9">Rest.</ol>': (
        "5. Mix.\n  - Well.\n6. Repeat 5.\n9. Rest."
    ),
    '<ol reversed><li>Two<li>One</ol><ol type="a"><li>Ay</ol><ol type=I start=4><li>Four</ol>': (
        "2. Two\n1. One\na. Ay\nIV. Four"
    ),
    "<table><tr><th>门<th>开<th>注<tr><td>北<td><td>是<tr><td colspan=2>南<td>否</table>": (
        "门 | 开 | 注\n北 | | 是\n南 | | 否"
    ),
    '<table><tr><td rowspan=2>a<td>b<td>c<tr><td>d<td><img alt="Yes"><tr><td>e<td>f</table>': (
        "a | b | c\n| d | Yes\ne | f"
    ),
    '<h2>Feasts</h2><ul><li><a href="/a">11 August</a></ul>': "Feasts\n- 11 August",
    "<blockquote>Build well.<footer>A mason</footer></blockquote>": "Build well.\nA mason",
    '<div id="social"><h2>Village life</h2><p>All helped.</p></div>': "Village life\nAll helped.",
    '<table><tr><td class="gutter"><pre>1<br>2</pre><td><pre><span class="line">def tide(h):</span>'
    '<span class="line">    return h</span></pre></table>': CODE,
    '<div id="comments"><h2>Comments</h2><p>They begin with a hash.</p></div>': (
        "Comments\nThey begin with a hash."
    ),
    '<section id="navigation"><p>Steer by the stars.</p></section>': "Steer by the stars.",
    '<aside class="note">Mind it.</aside><ul class="menu"><li>Soup</ul>': "Mind it.\n- Soup",
    '<p>3<span style="display: block">4</span></p>': "3\n4",
    '<section id="cookies"><h2>Cookies</h2><p>Bake them.</p></section>'
    '<section id="comments"><h2>Comments</h2><p>They begin with a hash.</p></section>'
    '<div id="related-work"><h2>Related work</h2><ul id="menu"><li>Soup</ul></div>': (
        "Cookies\nBake them.\nComments\nThey begin with a hash.\nRelated work\n- Soup"
    ),
}


@pytest.mark.parametrize("markup", BLOCKS, ids=range(len(BLOCKS)))
def test_code_lists_tables_and_sections_are_whole(text, markup):
    assert text(article(markup)) == f"{A}\n{BLOCKS[markup]}\n{B}\n{C}"


SAID = "I walked there last week with my dog, and I must say that it looked very fine to us both."
PAGES = {
    "an advert between its parts": f'<main><div class="article__body"><p>{A}</p><p>{B}</p></div>'
    f'<div class="ad">Advert</div><div class="article__body"><p>{C}</p></div></main>',
    "streamed": '<div><!--$?--><template id="B:0"></template><p>Loading...</p><!--/$--></div>'
    f'<div hidden id="S:0"><p>{A}</p><template id="P:1"></template><p>{C}</p></div>'
    f'<div hidden id="S:1"><p>{B}</p></div>',
    "longer comments": article("")
    + f'<div id="comments"><h2>Comments</h2><ol>{f"<li><p>{SAID}</p>" * 9}</ol></div>',
    "comments within": f'<article><p>{A}</p><p>{B}</p><p>{C}</p><section id="comments">'
    f"<h2>Comments</h2><p>{SAID}</p></section></article>",
    "a wrapper with a misleading name": f'{MENU}<form><div class="sidebar-left comments-open">'
    f"<p>{A}</p><p>{B}</p><p>{C}</p></div></form>{FOOTER}",
    "for readers without scripts": f"{MENU}<noscript><p>{A}</p><p>{B}</p><p>{C}</p></noscript>",
    "in a table": f'<table><tr><td><a href="/">Home</a><td><p>{A}<p>{B}<p>{C}<br><br></table>',
    "a thread": MENU
    + "".join(
        f'<div class="post bg{n}"><dl class="postprofile"><dt>Ann<dd>Posts: 3</dl>'
        f'<div class="content">{each}</div><div class="signature">Carpe diem.</div></div>'
        for n, each in enumerate([A, B, C])
    ),
    "a thread in tables": "".join(
        f"<div><table><tr><td>{MENU * 3}</td></tr>"
        f'<tr><td><div id="post_message_{n}">{each}</div></table></div>'
        for n, each in enumerate([A, B, C])
    ),
    "a forum by its schema": '<script type="application/ld+json">"DiscussionForumPosting"</script>'
    f'<p>{A}</p><div class="ipsComment"><p>{B}</p></div><div class="ipsComment"><p>{C}</p></div>',
    "a longer footer": f'<div role="main"><p>{A}</p><p>{B}</p><p>{C}</p></div>'
    f'<div class="footer">{f"<p>{SAID}</p>" * 5}</div>',
    "cards that lead elsewhere": f"<article><p>{A}</p><p>{B}</p><p>{C}</p>"
    + '<a href="/k"><h3>Koala saved</h3><p>It is well.</p></a>' * 2
    + "</article>",
    "a link that is never closed": f'<a href="/"><p>{A}</p><p>{B}</p><p>{C}</p>',
    "comments by schema": f'<p>{A}</p><p>{B}</p><p>{C}</p><div itemprop="comment">{SAID}</div>',
    "a thread of comments": "".join(f'<div class="comment">{each}</div>' for each in (A, B, C)),
}


@pytest.mark.parametrize("name", PAGES)
def test_the_main_text_is_all_there_and_nothing_else_is(text, name):
    assert text(PAGES[name]) == f"{A}\n{B}\n{C}"


def test_a_title_and_its_lead_are_kept_from_beyond_a_menu(text):
    body = f"<div><h1>Wall</h1><p>{C}</p></div>{MENU * 4}<div>{f'<p>{A}</p><p>{B}</p>' * 2}</div>"
    assert text(body).split("\n") == ["Wall", C, A, B, A, B]


def test_a_footer_is_not_taken_for_a_short_text(text):
    assert text(f"<h1>Poem</h1><p>Roses are red</p>{FOOTER}") == "Poem\nRoses are red"


@pytest.mark.parametrize("head", ["<title/>", '<script src="a.js"/>', "<style/>"])
def test_xhtml_may_close_any_tag_in_itself(text, head):
    head = f'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><head>{head}</head>'
    body = f'<p><a id="n"/>{A}<br/><![CDATA[1 < 2]]></p><textarea/><p>{B}</p>'
    assert text(body, head) == f"{A}\n1 < 2\n{B}"


SCRIPTS = {
    "abcdefghijklmnoprstuéüßñ": " ",
    "абвгдежзиклмнопрстуя": " ",
    "不是否和的一在有人这中大为上个国": "",
    "のにはをたがでてとしカタナ日本語": "",
    "안못은는이가을를공사한국어": " ",
    "ابتثجحخدرسعفقلمنهوي": " ",
    "कखगचजतदनपमरसािीु": " ",
    "กขคงจดตนบปมยรลวสอาเ": "",
}
SIGNS = "€–−—…“”×≤→%&<>3759"
TAGS = ["b", "i", "em", "span", "code", "mark", "time", 'a href="/x"', 'span class="meta tag"']


def made_up_page(rng):
    """A page's body, and the lines that it reads as."""
    letters, space = rng.choice(list(SCRIPTS.items()))

    def sentence(words):
        drawn = (rng.choices(letters, k=rng.randint(1, 7)) for _ in range(words))
        return space.join("".join(w) + rng.choice(["", "", "", rng.choice(SIGNS)]) for w in drawn)

    def marked(plain):
        out, at = "", 0
        while at < len(plain):
            part, tag = escape(plain[at : (at := at + rng.choice([1, 1, 2, 9]))]), rng.choice(TAGS)
            out += f"<{tag}>{part}</{tag.split()[0]}>" if rng.random() < 0.3 else part
        return out

    body, lines = "", []
    for kind in ["p", *rng.choices(["p", "p", "h2", "ul", "ol", "table", "pre"], k=8), "p"]:
        items = [sentence(rng.randint(3, 8)) for _ in range(rng.randint(2, 4))]
        if kind in ("p", "h2"):
            lines.append(sentence(30 if kind == "p" else 4))
            inner = marked(lines[-1])
        elif kind == "table":
            rows = [items, items[::-1]]
            lines += [" | ".join(row) for row in rows]
            inner = "".join("<tr>" + "".join(f"<td>{marked(c)}" for c in row) for row in rows)
        elif kind == "pre":
            code = [" " * 4 * n + item for n, item in enumerate(items)]
            lines += ["```", *code, "```"]
            line = rng.choice(["{}\n", "<div>{}</div>", "<span>{}<br></span>"])
            inner = "<code>" + "".join(line.format(marked(each)) for each in code) + "</code>"
        else:
            lines += [
                f"{n}. " * (kind == "ol") + "- " * (kind == "ul") + each
                for n, each in enumerate(items, 1)
            ]
            inner = "".join(f"<li>{marked(item)}</li>\n" for item in items)
        body += f"<{kind}>{inner}</{kind}>\n"
    for tag in rng.choices(["div", "article", "main", "section"], k=rng.randrange(5)):
        body = f"<{tag}>{body}</{tag}>"
    return MENU + body + FOOTER, lines


def test_a_page_made_from_known_text_gives_exactly_that_text(text):
    rng = random.Random(0)
    for _ in range(80):
        body, lines = made_up_page(rng)
        assert text(body).split("\n") == lines


SOUP = """p div ul ol li table tr td th pre code sup sub ruby rt math mfrac msup mmultiscripts svg
    img br a h1 section article nav form noscript xmp template select script body frameset"""
NAMES = ["", "/", " hidden", " id=comments", " id=S:0 hidden", " id=B:0", " class=menu", " href=a"]
NAMES += [" class=katex", " class=MathJax", " rowspan=9 colspan=0", " type=math/tex", " alt=a"]


def test_any_soup_of_tags_gives_a_text_or_has_none(text):
    rng = random.Random(0)
    for _ in range(150):
        soup = "".join(
            f"<{rng.choice(['', '', '/'])}{rng.choice(SOUP.split())}{rng.choice(NAMES)}>"
            + rng.choice(["", "", " ", "2", "<", "<!--$-->", A])
            for _ in range(rng.randrange(40))
        )
        found = text(soup)
        assert found == "warc.no_text" or not re.search("^warc\\.|[\ufdd0-\ufdef]", found)
