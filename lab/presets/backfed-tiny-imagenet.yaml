# BackFed's Tiny-ImageNet benchmark: VGG on 200 clients, which share 4 processes to save memory.
# 2,000 clean rounds, 200 under attack, and 400 to see whether the backdoor lasts.
seed: 0
rounds: 2600
task: {dataset: tiny_imagenet, model: vgg11, partition: {name: dirichlet, alpha: 0.5}}
clients: {population: 200, per_round: 20, processes: 4, device: auto}
training: {epochs: 2, lr: 0.1, batch_size: 64, momentum: 0.9, weight_decay: 0.0005}
attack: {fraction: 0.1, trigger: static, strategy: baseline, start: 2001, stop: 2200}
defense: fedavg
server: {lr: 0.5}
