"""Pages, a teacher that rates and rewrites them, and a recipe that asks it to."""

import random

from corpus_assets_tests.workshop import byte_text, prose

SCIENCE = ["atom", "cell", "orbit", "enzyme", "theorem"]
RATE, REWRITE = "Rate: {text}", "Rewrite: {text}"


def pages(count, seed=0):
    """Page n has n % 6 words of science, four times over."""
    rng, made = random.Random(seed), []
    for number, text in enumerate(prose(count, seed, words=12)):
        words = [*text.split(), *SCIENCE[: number % 6] * 4]
        made.append(" ".join(rng.sample(words, len(words))))
    return made


def rating(page):
    return sum(word in page.split() for word in SCIENCE)


def lesson(page):
    return page[::-1].upper()


def teach(prompt):
    job, _, page = prompt.partition(": ")
    return f"It has 2 faults. Score: {rating(page)}/5" if job == "Rate" else lesson(page)


def write_recipe(shop, model, web=(), lessons=(), teacher=(), **options):
    generated = {"from": "web", "generate": {"ask": "teacher", "prompt": REWRITE}}
    sources = {"web": {"files": "web/*.jsonl", **dict(web)}}
    sources |= {} if lessons is None else {"lessons": generated | dict(lessons)}
    sources |= options.pop("sources", {})
    shop.recipe(sources, models={"teacher": model.options(**dict(teacher))}, **options)


def by_source(pack, split="train"):
    """Give each source's texts by their origins."""
    found = {name: {} for name in pack.ledger}
    for (source, origin, _), ids in pack.documents(split).items():
        found[source][origin] = byte_text(ids)
    return found
