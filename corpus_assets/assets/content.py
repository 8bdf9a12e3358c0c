"""Chooses the assets that suit a recipe's tokenizer, and what each of its sources holds.

This is where texts, chats, prompts, pairs and whole words part ways.
"""

from collections.abc import Iterator

from corpus_assets.assets.chats import ChatTokens, PromptTokens
from corpus_assets.assets.tokenizer import BpeTokenizer, LoadedTokenizer, TextSample
from corpus_assets.assets.tokens import PairTokens, TokensAsset
from corpus_assets.pipeline.asset import Asset, Graph
from corpus_assets.recipe.sections.tokenizer import LoadTokenizer, TrainBpe, TrainWords
from corpus_assets.schemas.fields import CHAT, PAIR, TEXT


def tokenizer_assets(graph: Graph) -> list[Asset]:
    options = graph.project.recipe.tokenizer
    if isinstance(options, LoadTokenizer):
        return [LoadedTokenizer(graph, options)]
    if isinstance(options, TrainWords):
        from corpus_assets.assets import words

        counts = words.WordCounts(graph, options) if options.needs_counts else None
        return [*filter(None, [counts]), words.WordsTokenizer(graph, options, counts)]
    assert isinstance(options, TrainBpe)
    text = TextSample(graph, options)
    return [text, BpeTokenizer(graph, options, text)]


def tokens_assets(graph: Graph) -> Iterator[Asset]:
    recipe = graph.project.recipe
    kinds = {TEXT: TokensAsset, CHAT: ChatTokens, PAIR: PairTokens}
    if isinstance(recipe.tokenizer, TrainWords):
        from corpus_assets.assets import words

        kinds = {TEXT: words.WordTokens, PAIR: words.WordPairTokens}
    return (
        (PromptTokens if source.fields.has_prompt else kinds[source.fields])(graph, name)
        for name, source in recipe.sources.items()
    )
