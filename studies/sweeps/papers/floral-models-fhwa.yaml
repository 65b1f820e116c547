title: "FLORAL: architectures on FHWA"
base: floral-models-pdcch
set: {base: floral-fhwa, defense_options.floral.gamma: 0.2}
