# Minutes on two cores, with no download: the paper's network, narrow, on rendered scenes.
renders:
  rendered: {rooms: 160, objects: 160, size: 128, seed: 0}
recipe: {size: 128, min_valid: 0.05}
mix: {rendered: 1}
model:
  vae_widths: [8, 8, 16, 32, 48]
  encoder_widths: [8, 16, 32]
  unet_widths: [32, 48, 64]
  time_width: 32
  discriminator_width: 8
  groups: 4
  heads: 2
  predicts: latent
inference: {size: 192, exposure: [0.15, 0.8], floor: 0.02}
vae:
  steps: 400
  epochs: 3
  adversarial_epochs: 1
  batch_size: 16
  optimizer: muon
  learning_rate: 0.003
  schedule: linear
  perceptual: pyramid
  adversarial_weight: 0.01
  validations: 4
  augment: {crop: 64, zoom: [0.6, 1.6]}
flow:
  steps: 600
  batch_size: 16
  optimizer: muon
  learning_rate: 0.004
  schedule: linear
  flow_weight: 0.3
  image_weight: 1.0
  validations: 4
  augment: {crop: 64, zoom: [0.6, 1.6], rotate: 0.3, retexture: 0.3, recolor: 0.8}
finetune:
  steps: 500
  batch_size: 8
  optimizer: muon
  learning_rate: 0.002
  schedule: linear
  flow_weight: 0.3
  image_weight: 1.0
  augment: {crop: 128, zoom: [0.35, 0.7], rotate: 0.3, retexture: 0.3, recolor: 0.5}
flows:
  flowiid-demo: {}
methods: [flowiid-lite, constant-shading, constant-albedo, retinex-color]
benchmarks:
  holdout: {protocol: holdout, data: rendered}
