format: 1
name: holdout
version: 1
description: >-
  The test split of a training source, under one fixed shading recipe.
source: null
samples:
  skip_unusable: true
prepare:
  shading: recipe
  recipe: {size: 256, target: 0.8, grey: least-squares, white_balance: true, min_albedo: 0.004, min_valid: 0.01}
metrics:
  lmse: {definition: grosse_lmse, window: 16}
  rmse: {definition: rmse}
  ssim: {definition: ssim}
  ssim_range2: {definition: ssim, data_range: 2}
average: scene
