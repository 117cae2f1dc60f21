# Every stage in about a minute, to try an installation. Its model learns nothing.
extends: demo
renders:
  rendered: {rooms: 3, objects: 3, size: 32, cycle: 3}
recipe: {size: 32}
model: {vae_widths: [4, 4, 4, 4, 4], encoder_widths: [4, 4, 4], unet_widths: [4, 4, 4], time_width: 4}
inference: {size: 32}
vae: {steps: 4, batch_size: 2, validations: 1, augment: {crop: 32}}
flow: {steps: 4, batch_size: 2, validations: 1, augment: {crop: 32}}
finetune: {steps: 2, batch_size: 2, augment: {crop: 32}}
methods: [flowiid-lite, constant-shading]
