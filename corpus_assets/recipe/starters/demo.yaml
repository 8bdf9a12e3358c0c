# Python's own standard library and documentation: needs no network and no files.
name: demo
shards: 4

sources:                 # among duplicates, the source listed first keeps its copy
  code:
    python: stdlib       # for your own code: "tree: ~/git"
    clean: [code_quality]
  prose:
    python: docs         # for your own text: "files: corpus/**/*.jsonl"
    clean:
      - gopher_repetition
      - gopher_quality: {min_words: 30, min_letter_words: 50%}   # manuals are full of marks

dedup: exact
holdout: {val: 3%}

tokenizer:
  train: bpe             # or "load: openai-community/gpt2", without vocab_size
  vocab_size: 8192

packs:
  main:
    seq_len: 512
