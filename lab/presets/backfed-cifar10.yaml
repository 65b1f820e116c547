# BackFed's CIFAR-10 benchmark: ResNet-18 on 100 clients.
# 2,000 clean rounds, 200 under attack, and 400 to see whether the backdoor lasts.
seed: 0
rounds: 2600
task: {dataset: cifar10, model: resnet18, partition: {name: dirichlet, alpha: 0.9}}
clients: {population: 100, per_round: 10, processes: 10, device: auto}
training: {epochs: 2, lr: 0.1, batch_size: 64, momentum: 0.9, weight_decay: 0.0005}
attack: {fraction: 0.1, trigger: static, strategy: baseline, start: 2001, stop: 2200}
defense: fedavg
server: {lr: 0.5}
