format: 1
name: iiw
version: 1
description: >-
  Disagreement with people's judgements on every fifth photograph of Intrinsic Images in the Wild.
source: iiw
samples:
  dataset_size: 5230
metrics:
  whdr_10: {definition: whdr, delta: 0.1, components: [albedo]}
  whdr_20: {definition: whdr, delta: 0.2, components: [albedo]}
average: arithmetic
