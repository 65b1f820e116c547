# What BackFed's sweeps share: 2,000 clean rounds, and the datasets, which each picks by name.
set: {compat: backfed, clients.processes: null, checkpoint_every: 20}
pretrain: 2000
grid:
  dataset:
    cifar10: {base: backfed-cifar10}
    femnist: {base: backfed-femnist}
    tiny_imagenet: {base: backfed-tiny-imagenet}
