format: 1
name: arap-flowiid
version: 2
description: >-
  FlowIID's released script: every image given, squashed to 256×256.
source: arap
prepare:
  square: 256
  min_value: 0.004
  clip_predictions: true
metrics:
  lmse: {definition: grosse_lmse, window: 20}
  rmse: {definition: rmse}
  rmse_unscaled: {definition: rmse_unscaled}
  ssim: {definition: plain_ssim}
average: arithmetic
