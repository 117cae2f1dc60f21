# Written from the profile demo (4f9bec994a5cc074).
# Edit it freely: docs/pipeline.md explains each setting.
format: 2
plugins: []
renders:
  rendered:
    rooms: 160
    objects: 160
    size: 128
    seed: 0
    cycle: 10
sources: {}
private_sources: {}
recipe:
  size: 128
  target: 0.8
  shading: grey
  true_image: false
  grey: least-squares
  white_balance: true
  min_albedo: 0.004
  min_valid: 0.05
mix:
  rendered: 1.0
model:
  architecture: paper
  latent_channels: 8
  vae_widths: [8, 8, 16, 32, 48]
  encoder_widths: [8, 16, 32]
  unet_widths: [32, 48, 64]
  time_width: 32
  discriminator_width: 8
  groups: 4
  heads: 2
  concatenate: true
  fifth_block: false
  predicts: latent
inference:
  size: 192
  exposure: [0.15, 0.8]
  floor: 0.02
  blank_background: true
  flips: false
  steps: 1
  noise: seeded
launcher: ''
vae:
  epochs: 3.0
  steps: 400
  batch_size: 16
  accumulate: 1
  optimizer: muon
  learning_rate: 0.003
  schedule: linear
  ema: 0.999
  precision: auto
  compile: auto
  validations: 4
  augment:
    crop: 64
    zoom: [0.6, 1.6]
    flip: true
    rotate: 0.0
    retexture: 0.0
    recolor: 0.0
    tone: 0.0
    camera: 0.0
  seed: 0
  adversarial_epochs: 1.0
  kl_weight: 0.005
  perceptual: pyramid
  perceptual_weight: 1.0
  adversarial_weight: 0.01
flow:
  epochs: 250.0
  steps: 600
  batch_size: 16
  accumulate: 1
  optimizer: muon
  learning_rate: 0.004
  schedule: linear
  ema: 0.999
  precision: auto
  compile: auto
  validations: 4
  augment:
    crop: 64
    zoom: [0.6, 1.6]
    flip: true
    rotate: 0.3
    retexture: 0.3
    recolor: 0.8
    tone: 0.0
    camera: 0.0
  seed: 0
  random_time_every: 2
  flow_weight: 0.3
  image_weight: 1.0
  validation_scenes: []
finetune:
  epochs: 250.0
  steps: 500
  batch_size: 8
  accumulate: 1
  optimizer: muon
  learning_rate: 0.002
  schedule: linear
  ema: 0.999
  precision: auto
  compile: auto
  validations: 10
  augment:
    crop: 128
    zoom: [0.35, 0.7]
    flip: true
    rotate: 0.3
    retexture: 0.3
    recolor: 0.5
    tone: 0.0
    camera: 0.0
  seed: 0
  random_time_every: 2
  flow_weight: 0.3
  image_weight: 1.0
  validation_scenes: []
vaes:
- vae
flows:
  flowiid-demo:
    seed:
    model: {}
pretrained: {}
finetunes: {}
own_models: {}
methods:
- flowiid-lite
- constant-shading
- constant-albedo
- retinex-color
benchmarks:
  holdout:
    protocol: holdout
    data: rendered
    source:
    extra:
    subset: false
    methods:
    models:
    inference: {}
    keep_predictions:
sweeps: {}
