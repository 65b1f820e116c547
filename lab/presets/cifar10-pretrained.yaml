# CIFAR-10 on the frozen features of an ImageNet ResNet-18. Needs the extra `timm`.
# The first run computes the features of each image that it meets, and later runs reuse them.
# On a JPEG copy, seeds 0 to 2 end with an accuracy of 0.706 to 0.713, and an ASR of 0.17 to 0.23.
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
