# CIFAR-10 on the frozen features of an ImageNet ResNet-18. Needs the extra `timm`.
# The first run computes the features of each image that it meets, and later runs reuse them.
seed: 0
rounds: 40
task:
  dataset: cifar10
  model: {name: timm, id: timm/resnet18.a1_in1k, train: head, size: 96}
  partition: {name: dirichlet, alpha: 0.9}
  test_samples: 2000
clients: {population: 100, per_round: 10, processes: 2, device: auto}
training: {epochs: 2, lr: 0.02, batch_size: 64}
attack: {fraction: 0.1, trigger: static, strategy: baseline, start: 21}
defense: fedavg
