# The triggers for tables, series and text, each beside its control. Give task.path for all but
# `temporal`: a CSV to classify, or a copy of Sentiment140 or Reddit.
base: quickstart
controls: false
set: {rounds: 30, attack.start: 11, clients: {population: 10, per_round: 10}, checkpoint_every: 1000}
grid:
  attack:
    feature: {task: {dataset: csv, model: mlp, partition: iid}, attack.trigger: feature}
    temporal:
      task: {dataset: synthetic_traffic, model: {name: gru, hidden: 32}, partition: iid}
      training: {optimizer: adam, lr: 0.003, epochs: 1, batch_size: 64, weight_decay: 0}
      attack.trigger: temporal
    sentiment:
      task: {dataset: sentiment140, model: {name: lstm, hidden: 32}, partition: iid}
      training: {optimizer: adam, lr: 0.003, epochs: 1, batch_size: 32, weight_decay: 0}
      attack.trigger: phrase
    next_word:
      task: {dataset: reddit, model: {name: lstm, hidden: 32}, partition: iid}
      training: {lr: 20, momentum: 0, weight_decay: 0, clip_gradient: 0.25}
      attack.trigger: phrase
  updates:
    control: {attack.control: true}
    poisoned: {}
    replacing: {attack.strategy: {name: model_replacement, gamma: exact}}
report: {rows: attack, columns: updates, metrics: [asr, asr_during]}
