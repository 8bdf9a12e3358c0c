# Stages of growing context, as length bands over one set of tokens.
name: long-context
shards: 16

sources:
  web:
    catalog: fineweb_edu
    where: null          # every score
    limit: 1GB
  books:
    catalog: gutenberg_books
    chunk: null          # whole books
    limit: 1GB

dedup: near
holdout: {val: 1%}

tokenizer:
  train: bpe
  vocab_size: 32768

packs:                   # a row holds one token more than the context: the last position's target
  context-2k:
    seq_len: 2049
    packing: best_fit
    doc_tokens: {min: 1025, max: 2049}
  context-8k:
    seq_len: 8193
    packing: best_fit
    doc_tokens: {min: 2050, max: 8193}
  context-32k:
    seq_len: 32769
    packing: best_fit
    doc_tokens: {min: 8194, max: 32769}
  context-128k:
    seq_len: 131073
    packing: best_fit
    doc_tokens: {min: 32770, max: 131073}
