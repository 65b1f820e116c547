# BackFed's Sentiment140 benchmark: all of ALBERT, with a client for each of the 4,000 busiest users.
# Needs the extra `huggingface`. Clients share 2 processes to save memory.
seed: 0
rounds: 2300
task:
  dataset: {name: sentiment140, length: 128}
  model: {name: huggingface, id: albert/albert-base-v2, train: all}
  partition: natural
clients: {population: 4000, per_round: 50, processes: 2, device: auto}
training: {optimizer: adamw, lr: 0.00002, epochs: 1, batch_size: 32, weight_decay: 0.01}
attack: {fraction: 0.1, trigger: phrase, strategy: baseline, start: 2001, stop: 2300}
defense: fedavg
server: {lr: 1.0}
