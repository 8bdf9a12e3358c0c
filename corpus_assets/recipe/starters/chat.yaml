# Chats for fine-tuning, in ChatML, with the loss on the answers alone.
name: chat

sources:
  smoltalk:
    catalog: smoltalk
    limit: 30000 docs    # drawn evenly from small talk, summaries and rewrites
    loss: assistant
  ultrachat:             # for your own chats: "files: chats.jsonl" and "messages: messages"
    catalog: ultrachat
    limit: 30000 docs
    loss: assistant

dedup: near
holdout: {val: 1%}

tokenizer:
  train: bpe             # to tune a model: "load: OWNER/MODEL", which brings its chat template
  vocab_size: 16384

packs:
  main:
    seq_len: 4096
    packing: best_fit    # a chat is never cut; one longer than a row is left out, and counted
