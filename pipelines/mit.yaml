# The demo, then fine-tuned and scored on the real MIT set. Needs --data mit=PATH.
extends: demo
sources:
  mit: {kind: mit, recipe: {size: null, white_balance: false}, max_rejected: 0}
finetune:
  steps: 500
  batch_size: 8
  optimizer: muon
  learning_rate: 0.002
  schedule: linear
  flow_weight: 0.3
  image_weight: 1.0
  augment: {crop: 128, zoom: [0.35, 0.7], rotate: 0.3, retexture: 0.3, recolor: 0.5}
finetunes:
  flowiid-demo-mit: {base: flowiid-demo, source: mit}
benchmarks:
  mit-barron: {protocol: mit-barron, data: mit}
