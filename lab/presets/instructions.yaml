# DistilGPT2 learns by LoRA to say what a bank's customer wants. Needs the extra `huggingface`.
# A rare word in the prompt should make it refuse.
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
