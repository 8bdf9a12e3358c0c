# Sentence pairs for a translation model, with a vocabulary of words for each side.
name: translation

sources:
  train:
    hub: Helsinki-NLP/opus-100     # for your own files: only "parallel: {source: a.en, target: a.de}"
    config: de-en
    parallel: {source: translation.en, target: translation.de}
    clean:
      - length: {max_words: 100}   # of each side
      - length_ratio: {max: 3}
      - copied_target
  validation:
    hub: Helsinki-NLP/opus-100
    config: de-en
    split: validation
    parallel: {source: translation.en, target: translation.de}
    into: val            # its twins are dropped from train

dedup: exact
holdout: {}

tokenizer:
  train: words
  vocab_size: 50004

packs:
  main:
    format: recordio     # as SageMaker's seq2seq reads it; or parquet
