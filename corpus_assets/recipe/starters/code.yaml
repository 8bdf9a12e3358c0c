# Code from your own repositories and from the Hub, with fill-in-the-middle.
name: code

sources:                 # among duplicates, the source listed first keeps its copy
  mine:
    tree: ~/git          # the folder that holds your repositories
    group: repository    # a repository is held out or trained on whole
    clean: [code_quality, redact_secrets]
    fim: 0.5
  public:
    catalog: starcoderdata     # gated: accept its terms on the Hub, then run "hf auth login"
    languages: [python, javascript, go, rust]
    limit: 400MB         # drawn evenly from the languages
    clean: [redact_secrets]    # after the entry's own code_quality
    fim: 0.5

dedup: near
holdout: {val: 1%}

tokenizer:
  train: bpe
  vocab_size: 32768

packs:
  main:
    seq_len: 2048
    packing: best_fit    # a file that fits a row is never cut
