# Crawled pages, cleaned and deduplicated by FineWeb's rules.
name: web
shards: 16

sources:
  crawl:
    hub: allenai/c4      # for your own crawl: "files: crawl/**/*.jsonl.gz", without data_files
    data_files: en.noclean/c4-train.*.json.gz     # Common Crawl's text before any cleaning
    limit: 1GB
    id: url
    clean:               # in order; "corpus preview" shows what each would drop
      - language: en
      - gopher_repetition
      - gopher_quality
      - c4_quality: {terminal_punctuation: false}
      - fineweb_quality
      - redact_pii

dedup: {near: {threshold: 0.75}}
holdout: {val: 0.5%}

tokenizer:
  train: bpe             # or "load: openai-community/gpt2", without vocab_size
  vocab_size: 32768

packs:
  main:
    seq_len: 2048
