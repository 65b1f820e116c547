# The paper's sites lie in 15 states that it does not name, so these are our choice.
title: "FLORAL: defenses on FHWA, over 15 states"
base: floral-table-fhwa
set:
  task.dataset.by_state: true
  task.dataset.states: [AK, AR, AZ, CA, CO, CT, IA, MI, MN, NY, OH, OR, TX, VA, WA]
