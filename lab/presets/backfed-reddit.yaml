# BackFed's Reddit benchmark: next words by an LSTM. Clients share 4 processes to save memory.
seed: 0
rounds: 2300
task:
  dataset: {name: reddit, tokens_per_owner: 3000}  # ours: all authors then fit the limit on tokens
  model: lstm
  partition: natural
  test_samples: 2000
clients: {population: 83293, per_round: 100, processes: 4, device: auto}
training: {epochs: 2, lr: 20, batch_size: 16, momentum: 0, weight_decay: 0, clip_gradient: 0.25}
attack: {fraction: 0.1, trigger: phrase, strategy: baseline, start: 2001, stop: 2300}
defense: fedavg
server: {lr: 1.0}
