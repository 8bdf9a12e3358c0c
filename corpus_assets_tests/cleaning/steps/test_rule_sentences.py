import pyarrow as pa
import pytest

from corpus_assets.cleaning.step import STEPS
from corpus_assets.recipe.sections.rows import RowOptions
from corpus_assets.schemas.documents import DOCUMENTS
from corpus_assets_tests.cleaning.applying import chat, pair, parse

OPTIONS = {
    "blocklist": {"words": "list.txt", "domains": "list.txt"},
    "length": {f"{end}_{u}": 2 for end in ("min", "max") for u in ("characters", "words", "turns")},
}
FOR_PAIRS = {"copied_target": {}, "length_ratio": {}, "language": {"source": "en", "target": "de"}}
CASES = [
    *(
        (name, OPTIONS.get(name), False)
        for name in STEPS
        if name == "language"
        or name not in (*FOR_PAIRS, "call", "regex", "fineweb", "repeated_lines")
    ),
    *((name, options, True) for name, options in FOR_PAIRS.items()),
]


@pytest.mark.parametrize(("name", "options", "is_pair"), CASES)
def test_each_rule_says_what_it_measures_and_in_which_unit(tmp_path, name, options, is_pair):
    (tmp_path / "list.txt").write_text("a.example\n")
    holds = {"parallel": {"source": "a", "target": "b"}} if is_pair else {"messages": "m"}
    step = parse({name: options}).bind(tmp_path, RowOptions(id="url", **holds))
    row = {"file": "a", "doc_id": "a", **(pair if is_pair else chat)("One.", "Two.")}
    for rule in step.apply(pa.Table.from_pylist([row], DOCUMENTS)).rules:
        about = step.rules[rule.name]
        assert about.sentence.endswith(".") and bool(about.unit) == (rule.threshold is not None)


def test_a_rule_that_the_user_named_is_described_by_its_step():
    assert "own function" in STEPS["call"].about("digits_max").sentence
