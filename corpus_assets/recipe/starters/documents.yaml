# A folder of PDFs, office files, books, notebooks and mail. Needs the extra "documents".
name: documents
shards: 4

sources:
  library:
    files: documents/    # a folder, an archive or a bucket; each file's kind is recognized
    keep: [title]
    clean:               # in order; "corpus preview" shows what each would drop
      - normalize
      - redact_pii
      - redact_secrets

dedup: near              # drafts, and the PDF that was exported from a DOCX
holdout: {val: 2%}

tokenizer:
  train: bpe             # or "load: Qwen/Qwen3-8B", without vocab_size, to train that model further
  vocab_size: 16384

packs:
  main:
    seq_len: 2048
