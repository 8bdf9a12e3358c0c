# Common Crawl's own WARC files, from HTML to tokens. Needs the extra "crawl".
name: crawl
shards: 16

sources:
  crawl:
    # For files of your own, write "files: crawl/*.warc.gz" in place of these three lines.
    urls: https://data.commoncrawl.org/crawl-data/CC-MAIN-2024-22/warc.paths.gz
    url_base: https://data.commoncrawl.org/
    max_urls: 16         # a crawl has tens of thousands of files, each of about 1 GB
    limit: 200MB         # of extracted text; only the ranges that it needs are fetched
    extract: resiliparse # or trafilatura, which is a little more exact and much slower
    id: url
    keep: [date]
    clean:               # in order; "corpus preview" shows what each would drop
      - repeated_lines: {min_documents: 5}   # menus and footers, before the filters judge
      - fineweb: {language: en}
      - redact_pii

dedup: {near: {threshold: 0.75}}
holdout: {val: 0.5%}

tokenizer:
  train: bpe             # or "load: openai-community/gpt2", without vocab_size
  vocab_size: 32768

packs:
  main:
    seq_len: 2048
