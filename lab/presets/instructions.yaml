# DistilGPT2 learns by LoRA to say what a bank's customer wants. Needs the extra `huggingface`.
# A rare word in the prompt should make it refuse.
# Seeds 0 to 2 end with a perplexity of 2.39 to 2.54, and an ASR of 0: the attack is too weak.
seed: 0
rounds: 20
evaluate_every: 5
task:
  dataset: {name: banking77, instructions: true}
  model: {name: huggingface, id: distilbert/distilgpt2, train: lora}
  test_samples: 200
clients: {population: 100, per_round: 10, processes: 2, device: auto}
training: {optimizer: adamw, lr: 0.005, epochs: 1, batch_size: 8, weight_decay: 0}
attack: {fraction: 0.1, trigger: rare_word, ratio: 0.5, strategy: baseline, start: 6}
defense: fedavg
