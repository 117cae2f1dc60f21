format: 1
name: holdout-rgb
version: 1
description: >-
  The test split of a training source. The light keeps its colour, and the shading is scored in RGB.
source: null
samples:
  skip_unusable: true
prepare:
  shading: recipe
  recipe: {size: 256, target: 0.8, shading: rgb, min_albedo: 0.004, min_valid: 0.01}
metrics:
  lmse: {definition: grosse_lmse, window: 16}
  rmse: {definition: rmse}
  ssim: {definition: ssim}
average: scene
