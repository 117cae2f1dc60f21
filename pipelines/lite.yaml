# The built-in model, from our own renders alone. docs/model-card.md gives its cost.
renders:
  rendered: {rooms: 1200, objects: 2400, size: 256, seed: 1, cycle: 40}
# A low target clips less, and the light keeps its colour, as it does in photographs.
recipe: {size: 256, target: 0.5, white_balance: false, min_valid: 0.05}
mix: {rendered: 1}
model:
  architecture: lite
  latent_channels: 16
  vae_widths: [16, 16, 32, 48, 64]
  encoder_widths: [16, 32, 48]
  unet_widths: [64, 80, 96]
  time_width: 16
  discriminator_width: 8
  groups: 0
  heads: 0
  predicts: latent
inference: {size: 512, exposure: [0.15, 0.7], floor: 0.004}
vae:
  steps: 600
  epochs: 3
  adversarial_epochs: 1
  batch_size: 8
  optimizer: muon
  learning_rate: 0.002
  schedule: linear
  perceptual: pyramid
  adversarial_weight: 0.01
  augment: {crop: 160, zoom: [0.6, 1.5]}
flow:
  steps: 14000
  batch_size: 8
  optimizer: muon
  learning_rate: 0.003
  schedule: linear
  random_time_every: 16
  flow_weight: 0.02
  image_weight: 1.0
  validations: 14
  augment: {crop: 160, zoom: [0.6, 1.5], rotate: 0.3, retexture: 0.3, recolor: 0.9, tone: 0.3, camera: 0.4}
flows:
  lite: {}
methods: [flowiid-lite, constant-shading, constant-albedo, retinex-color]
benchmarks:
  holdout: {protocol: holdout, data: rendered}
