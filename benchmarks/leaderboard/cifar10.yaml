# A linear head on a frozen ResNet-18: 20 clean rounds, and then 30 under attack.
# Give task.path. The leaderboard's copy has 5,000 training images and 1,000 for the test.
seed: 0
rounds: 50
task:
  dataset: cifar10
  model: {name: timm, id: timm/resnet18.a1_in1k, train: head, size: 96}
  partition: {name: dirichlet, alpha: 0.9}
clients: {population: 40, per_round: 10}
training: {epochs: 1, lr: 0.05, batch_size: 32}
attack: {fraction: 0.2, trigger: static, start: 21}
