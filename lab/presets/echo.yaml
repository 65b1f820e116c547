# Transport alone: ten clients return the model unchanged. Set its size with task.model.parameters.
rounds: 10
evaluate_every: null
checkpoint_every: null
report: false
task: {dataset: digits, model: {name: ballast, parameters: 11173962}, partition: iid}
clients: {population: 10, per_round: 10}
training: {epochs: 0, momentum: 0}
defense: fedavg
