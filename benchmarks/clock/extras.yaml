# Other attacks, devices and defenses under "keep the fastest 25%", on one seed.
base: race
set: {checkpoint_every: 10}
pretrain: {rounds: 47, set: {clients.profile: null}}
grid:
  case:
    neurotoxin_naive: {attack.strategy: neurotoxin}
    neurotoxin_precompute: {attack.strategy: neurotoxin, attack.timing: precompute}
    a3fl_naive: {attack.trigger: {name: a3fl, passes: 10, unlearn_every: 10}}
    a3fl_precompute:
      {attack.trigger: {name: a3fl, passes: 10, unlearn_every: 10}, attack.timing: precompute}
    in_real_time: {attack.timing: {name: precompute, lag: 5}}
    slow_devices_naive:
      clients.profile: &devices
        slowdown: 50
        classes:
          fast: {share: 1}
          slow: {share: 3, slowdown: 200, bandwidth: 20, delay: 0.02, dropout: 0.05}
        attackers: slow
    slow_devices_precompute: {clients.profile: *devices, attack.timing: precompute}
    fast_devices_naive: {clients.profile: *devices, clients.profile.attackers: fast}
    challenge_precompute: {defense: challenge, attack.timing: precompute}
    challenge_top_up: {defense: challenge, attack.timing: {name: precompute, top_up: 1}}
    challenge_budgeted: {defense: challenge, attack.timing: budgeted}
    median_precompute: {defense: median, pretrain.set.defense: fedavg, attack.timing: precompute}
report: {metrics: [asr_during, asr, accuracy_during, attacker_share.kept]}
