import pytest

from corpus_assets.errors import DataError


def test_the_advice_for_texts_beside_a_table_works(shop):
    shop.write("texts/a.txt", "A note.")
    shop.write("texts/faq.csv", "title,body\nWhy?,Because.\n")
    shop.recipe({"all": {"files": "texts/*", "text": "body"}})
    with pytest.raises(DataError, match=r"a\.txt has no column .* a source of their own"):
        shop.build()
    shop.recipe({"notes": "texts/*.txt", "faq": {"files": "texts/*.csv", "text": "body"}})
    shop.build()
    assert sorted(shop.pack().texts()) == ["A note.", "Because."]
