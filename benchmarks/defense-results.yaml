# Every defense on quickstart under model replacement: the table of docs/defense-results.md.
# All start from the same 20 clean rounds of FedAvg, and are then attacked for 30 more.
base: quickstart
set:
  attack.strategy: model_replacement
  checkpoint_every: 1000
pretrain: {rounds: 20, set: {defense: fedavg}}
grid:
  rule:
    fedavg: {defense: fedavg}
    fedavg_weighted: {defense: fedavg_weighted}
    median: {defense: median}
    trimmed_mean: {defense: trimmed_mean}
    geometric_median: {defense: geometric_median}
    krum: {defense: krum}
    multi_krum: {defense: multi_krum}
    bulyan: {defense: bulyan}
    foolsgold: {defense: foolsgold}
    fltrust: {defense: fltrust}
    flare: {defense: flare}
    norm_clipping: {defense: norm_clipping}
    weak_dp: {defense: weak_dp}
    crfl: {defense: {name: crfl, copies: 100}}  # the default of 1,000 takes a minute to evaluate
    rlr: {defense: rlr}
    centered_clipping: {defense: centered_clipping}
    nnm: {defense: [nnm, median]}
    bucketing: {defense: [bucketing, median]}
    dnc: {defense: dnc}
    signguard: {defense: signguard}
    ad_multi_krum: {defense: ad_multi_krum}
    alignins: {defense: alignins}
    flame: {defense: flame}
    multi_metrics: {defense: multi_metrics}
    feddlad: {defense: feddlad}
    rflbat: {defense: rflbat}
    fldetector: {defense: fldetector}
    snowball: {defense: snowball}
    local_dp: {defense: local_dp}
    fl_wbc: {defense: fl_wbc}
    # At their defaults these three take from half a minute to many minutes a round on one core.
    deepsight: {defense: {name: deepsight, samples: 1000}}
    indicator: {defense: {name: indicator, samples: 200}}
    flip: {defense: {name: flip, epochs: 1, survey_steps: 30, steps: 30}}
report: {metrics: [accuracy, accuracy_during, asr, asr_during, tpr, tnr, fallback_rounds]}
