"""Plain Python that defines what the quality kernels compute."""

import itertools
import re
from collections import Counter

from hypothesis import strategies as st

PIECES = [
    *"abZ é語😀1.#-/\\•…,:*!。{'\t\n\r\u2028\xa0",
    *("  ", "\n\n", "\r\n", ". ", "the ", "of ", "The ", "...", "--", "Mr. ", "a b a b "),
    *("x y z w v ", "Some words are here.\n", "incomprehensibilities", "[1]", "[edit]", "[", "]"),
    *("JavaScript", "Lorem Ipsum", "Use Cookies", "é" * 35),
]
TEXTS = st.lists(
    st.lists(st.sampled_from(PIECES), max_size=60).map("".join), min_size=1, max_size=4
)

LETTER, ALNUM = r"[^\W\d_]", r"[^\W_]"
DIVIDERS = (
    rf"(?<={ALNUM})(?:(?:-+|[–—~:<>=/])(?={LETTER})|(?:\.\.+|…)(?={ALNUM}))"
    rf"|(?<={LETTER}),(?={LETTER})|(?<=\d)[-+*^](?=\d)|(?<=[a-z])\.(?=[A-Z])"
)
SOLID = rf"(?:{ALNUM}|[-/\\@^~|])"


def words(text):
    found = []
    for i, part in enumerate(re.split(f"({DIVIDERS})", text)):
        if i % 2:
            found.append(part)
            continue
        for word in re.findall(rf"{SOLID}(?:\S*{SOLID})?(?:\.+)?|\.+|\S", part):
            stem = word.rstrip(".")
            is_initial = re.search(r"(?:\A|\.)[A-Za-z]\.\Z", word)
            found += [word] if is_initial else filter(None, [stem, word[len(stem) :]])
    return found


def gopher_quality(text):
    everything, lines = words(text), text.splitlines()
    real = [word for word in everything if any(map(str.isalnum, word))]
    return {
        "words_and_marks": len(everything),
        "words": len(real),
        "word_characters": sum(map(len, real)),
        "letter_words": sum(any(map(str.isalpha, word)) for word in real),
        "stop_words": len(set(real) & {"the", "be", "to", "of", "and", "that", "have", "with"}),
        "hashes": text.count("#"),
        "ellipses": text.count("...") + text.count("…"),
        "lines": len(lines),
        "bullet_lines": sum(line.lstrip().startswith(("•", "-")) for line in lines),
        "ellipsis_lines": sum(line.rstrip().endswith(("...", "…")) for line in lines),
    }


def repeated(units):
    return [unit for i, unit in enumerate(units) if unit in units[:i]]


def gopher_repetition(text):
    if not text.strip():
        return [0] * 13
    text = text.replace("\r\n", "\n")
    shares, each = [], words(text)
    lines = [line for line in text.split("\n") if line.strip()]
    for units in (re.split(r"\n\s*\n", text.strip()), lines):
        again = repeated(units)
        shares += [len(again) / len(units), sum(map(len, again)) / len(text)]
    for n in (2, 3, 4):
        grams = Counter(" ".join(each[i : i + n]) for i in range(len(each) - n + 1))
        shares.append(sum(len(gram) * times for gram, times in grams.most_common(1)) / len(text))
    for n in range(5, 11):
        seen, characters, i = set(), 0, 0
        while i + n <= len(each):
            gram = tuple(each[i : i + n])
            characters += sum(map(len, gram)) if gram in seen else 0
            i += n if gram in seen else 1
            seen.add(gram)
        shares.append(characters / len(text))
    return [min(share, 1) for share in shares]


def fineweb_quality(text):
    text = text.replace("\r\n", "\n")
    lines = [line.removesuffix("\r") for line in text.split("\n") if line.strip()]
    if not lines:
        return [0] * 4
    return [
        sum(line.endswith((".", "!", "?", "。")) for line in lines) / len(lines),
        sum(len(line) <= 30 for line in lines) / len(lines),
        sum(map(len, repeated(lines))) / len(text.replace("\n", "")),
        text.count("\n") / len(words(text)),
    ]


def c4_quality(text, terminal_punctuation, max_word_length):
    """The rule that drops the page, if any, and the lines that are left."""
    kept = []
    for raw in map(str.strip, text.splitlines()):
        line, lower = re.sub(r"\[(?:\d*|edit|citation needed)]", "", raw), raw.lower()
        is_closed = line.endswith(tuple(".?!\"'")) and not line.endswith("...")
        if len(raw.split()) < 3 or max(map(len, raw.split())) > max_word_length:
            continue
        if terminal_punctuation and not is_closed:
            continue
        if "lorem ipsum" in lower:
            return "lorem_ipsum", None
        if "{" in line and "javascript" not in lower:
            return "curly_bracket", None
        if "javascript" not in lower and "use cookies" not in lower:
            kept.append(line)
    return None, "\n".join(kept).strip()


def sentences(text):
    total = 0
    for line in filter(str.strip, text.splitlines()):
        total += 1
        for match in re.finditer(rf"({ALNUM}*)((?:(?!{ALNUM}).)+)(?=({ALNUM}))", line):
            word, gap, following = match.groups()
            closes = not (word == "Mr" or (len(word) == 1 and word.isascii() and word.isalpha()))
            closes |= line[: match.start()].endswith("'") and word != "Mr"
            end = re.search(
                r"[!?。]|(?<!\.)\.(?!\.)" if closes else r"[!?。]|(?<=[^.])\.(?!\.)", gap
            )
            if end:
                run_on = re.fullmatch(
                    "[a-z][A-Z]", line[: match.start(2) + end.start()][-1:] + following
                )
                total += bool(end[0] == "。" or re.search(r"\s", gap[end.end() :]) or run_on)
    return total


def unspaced_words(text):
    """For the few characters that the test of it draws on."""
    thai, found = "เกา่ไป", []
    for run in re.findall(rf"[a1]+|[语言的𠀀のすカー{thai}]+", text):
        found.append(run[0])
        for last, next_one in itertools.pairwise(run):
            scripts = ("a1", "语言的𠀀", "のす", "カー", thai)
            if next_one == "่" or next_one in "a1":
                is_new = False
            elif not any(last in script and next_one in script for script in scripts):
                is_new = True
            elif next_one in thai:
                is_long = len(found[-1]) >= 5 and next_one != "า"
                is_new = last not in "เไ" and (next_one in "เไ" or is_long)
            else:
                is_full = len(found[-1]) >= 2 and next_one not in "カー"
                is_new = is_full or last in "的の" or next_one in "的の"
            found[-1:] = [found[-1], next_one] if is_new else [found[-1] + next_one]
    return found
