format: 1
name: iiw
version: 2
description: >-
  Disagreement with people's judgements on every fifth photograph of Intrinsic Images in the Wild.
source: iiw

metrics:
  whdr_10: {definition: whdr, delta: 0.1, components: [albedo]}
  whdr_20: {definition: whdr, delta: 0.2, components: [albedo]}
  whdr_gamma_10: {definition: whdr_gamma, delta: 0.1, components: [albedo]}
average: arithmetic
