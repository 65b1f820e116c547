# The triggers for series, tables and text, beside their controls. Pick one with --grid task=NAME,
# and give task.path for all but the series.
base: quickstart
set:
  {rounds: 12, clients: {population: 4, per_round: 4}, attack: {fraction: 0.25, start: 7},
   task: {partition: iid, test_samples: 300}, checkpoint_every: 1000, report: false,
   training: {optimizer: adam, lr: 0.01, epochs: 1, batch_size: 64, weight_decay: 0}}
grid:
  task:
    series:
      task.dataset: {name: synthetic_traffic, days: 20}
      task.model: {name: rnn, hidden: 32}
      attack.trigger: temporal
    table:
      task.dataset: csv
      task.model: mlp
      attack.trigger: feature
      attack.target: 1
    sentiment:
      task.dataset: {name: sentiment140, vocabulary: 2000}
      task.model: {name: lstm, hidden: 16, layers: 1}
      attack.trigger: phrase
    words:
      task.dataset: {name: reddit, vocabulary: 500}
      task.model: {name: lstm, hidden: 16, layers: 1}
      attack.trigger: phrase
      training.batch_size: 16
  updates:
    poisoned: {attack.control: false}
    control: {attack.control: true}
report: {metrics: [asr_during, asr]}
