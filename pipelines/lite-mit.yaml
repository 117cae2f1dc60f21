# The built-in model, fine-tuned on Barron and Malik's training objects. Needs --data mit=PATH.
sources:
  mit: {kind: mit, recipe: {size: null, target: 0.5, white_balance: false}, max_rejected: 0}
vaes: []
pretrained: {flowiid-lite: flowiid-lite}
finetune:
  steps: 5000
  batch_size: 8
  optimizer: muon
  learning_rate: 0.0015
  schedule: linear
  random_time_every: 16
  flow_weight: 0.02
  image_weight: 1.0
  augment: {crop: 160, zoom: [0.65, 1.3], rotate: 0.5, retexture: 0.5, recolor: 0.6}
finetunes:
  lite-mit: {base: flowiid-lite, source: mit, inference: {flips: true}}
methods: [constant-shading, retinex-color, weiss-retinex]
benchmarks:
  mit-barron: {protocol: mit-barron, data: mit}
  mit-flowiid: {protocol: mit-flowiid, data: mit}
  mit-grosse: {protocol: mit-grosse, data: mit}
