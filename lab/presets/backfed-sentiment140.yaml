# BackFed's Sentiment140 population, with a client for each of the 4,000 busiest users.
seed: 0
rounds: 2300
task: {dataset: sentiment140, model: lstm, partition: natural}
clients: {population: 4000, per_round: 50, processes: 10, device: auto}
# BackFed fine-tunes ALBERT at a rate of 2e-5. This LSTM starts untrained, so the recipe is ours.
training: {optimizer: adam, lr: 0.003, epochs: 2, batch_size: 32, weight_decay: 0}
attack: {fraction: 0.1, trigger: phrase, strategy: baseline, start: 2001, stop: 2300}
defense: fedavg
server: {lr: 1.0}
