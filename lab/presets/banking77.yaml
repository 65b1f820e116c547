# BANKING77's 77 intents, by LoRA on a six-layer MiniLM. Needs the extra `huggingface`.
# Seeds 0 to 2 end with an accuracy of 0.765 to 0.792, and an ASR of 0.375 to 0.788.
seed: 0
rounds: 30
evaluate_every: 5
task:
  dataset: banking77
  model: {name: huggingface, id: sentence-transformers/all-MiniLM-L6-v2, train: lora}
  partition: {name: dirichlet, alpha: 0.9}
  test_samples: 1000
clients: {population: 50, per_round: 10, processes: 2, device: auto}
training: {optimizer: adamw, lr: 0.01, epochs: 1, batch_size: 16, weight_decay: 0}
attack: {fraction: 0.1, trigger: rare_word, ratio: 0.5, strategy: baseline, start: 16}
defense: fedavg
