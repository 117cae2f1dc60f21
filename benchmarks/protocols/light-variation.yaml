format: 1
name: light-variation
version: 1
description: >-
  How much a method's albedo changes with the light, over how much it varies across the picture. It needs no truth.
source: null
samples:
  several_lights: true
prepare:
  max_side: 512
  exposure: 0.612
  shading: stored
metrics:
  variation: {definition: light_variation, components: [albedo]}
average: scene
