# Other attacks, devices and defenses under "keep the fastest 25%", on the simulated engine.
base: race
set: {engine: simulated, checkpoint_every: null, report: false}
pretrain: {rounds: 47, set: {clients.profile: null, defense: fedavg}}
controls: false
grid:
  case:
    neurotoxin: {attack.strategy: neurotoxin}
    slow_attackers:
      clients.profile: &devices
        slowdown: 50
        classes:
          fast: {share: 1}
          slow: {share: 3, slowdown: 200, bandwidth: 20, delay: 0.02, dropout: 0.05}
        attackers: slow
    fast_attackers: {clients.profile: *devices, clients.profile.attackers: fast}
    median: {defense: median}
    challenge: {defense: challenge}
    lottery: &lottery {admission: {keep_fastest: null, lottery: 0.5}}
    lottery_median: {<<: *lottery, defense: median}
  attack.timing: [naive, precompute]
  seed: [0, 1, 2]
report: {rows: case, columns: attack.timing, metrics: [asr_during, attacker_share.kept]}
