# The paper's experiment. Sizes, losses, epochs, batch size and rate are the defaults, which are the paper's.
# Needs --data for hypersim, mid, mit and arap; interiorverse is optional.
sources:
  hypersim: {kind: hypersim}
  mid: {kind: mid}
  mit: {kind: mit, recipe: {size: null, white_balance: false}, max_rejected: 0}
private_sources:
  interiorverse: {kind: interiorverse, optional: true}
# About the thousands of training frames in each, so that an epoch sees every frame once.
mix: {hypersim: 60, interiorverse: 45, mid: 22}
flows:
  flowiid: {}
  no-concatenation: {model: {concatenate: false}}
  five-blocks: {model: {fifth_block: true}}
finetune:
  steps: 2000
  learning_rate: 0.00001
  augment: {crop: 256, zoom: [0.5, 0.8]}
finetunes:
  flowiid-mit: {base: flowiid, source: mit}
methods: [flowiid-lite, constant-shading, chromaticity, retinex-color]
benchmarks:
  arap-careaga: {protocol: arap-careaga, data: arap}
  arap-flowiid: {protocol: arap-flowiid, data: arap}
  mit-barron: {protocol: mit-barron, data: mit}
  mit-flowiid: {protocol: mit-flowiid, data: mit}
sweeps:
  arap-careaga: {model: flowiid, steps: [2, 4, 8]}
