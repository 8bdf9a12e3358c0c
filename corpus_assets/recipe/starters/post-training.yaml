# Packs for SFT, DPO and reinforcement learning, with one set of splits and one decontamination.
name: post-training

sources:
  chats:                 # for your own: "files: qa.jsonl", "prompt: question", "completion: answer"
    catalog: smoltalk
    limit: 30000 docs
    loss: assistant
  feedback:
    hub: trl-lib/ultrafeedback_binarized
    limit: 20000 docs
    chosen: chosen       # two whole chats: the turns that they share are the prompt
    rejected: rejected
  math:
    hub: openai/gsm8k
    config: main
    prompt: [{role: user, content: "{question}"}]
    keep: [answer]       # for the reward function

decontaminate:
  gsm8k: {hub: openai/gsm8k, config: main, split: test, text: question}

holdout: {val: 2%}       # rows with the same prompt lie in one split, in every pack

tokenizer:
  load: HuggingFaceTB/SmolLM2-135M-Instruct    # the model to tune, which brings its chat template

packs:
  sft:
    format: parquet
    seq_len: 4096
    mix: {chats: 1x}     # 2x takes each chat twice, and 0.25x a quarter of them
  dpo:
    format: jsonl
    mix: {feedback: 1x}
    doc_tokens: {max: 2048}    # a longer pair is left out whole, and counted
  rl:
    format: jsonl
    mix: {math: 1x}
