# Stories and dialogue for a model of about 30M parameters: 600M tokens from the Hub.
name: stories
shards: 16

sources:                 # "limit: auto" fetches only what the pack's budget needs
  tinystories:   {catalog: tinystories, limit: auto}
  simplestories: {catalog: simplestories, limit: auto}
  tinydialogues: {catalog: tinydialogues, limit: auto}
  soda:          {catalog: soda, limit: auto}
  lessons:       {catalog: cosmo_v2_children, limit: auto}
  simplewiki:    {catalog: simplewiki, limit: auto, clean: [length: {min_words: 30}]}

dedup: near
holdout: {val: 0.5%}

tokenizer:
  train: bpe
  vocab_size: 8192       # a larger one would spend a small model's parameters on its embeddings

packs:
  main:
    seq_len: 512
    packing: concat      # the dialogues of soda are chats, but here they are text like the rest
    tokens: 600M         # 20 for each parameter; try 10M first
    mix: {tinystories: 30, simplestories: 28, tinydialogues: 4, soda: 15, lessons: 18, simplewiki: 5}
    max_epochs: 2        # only for a source that falls short of its share
