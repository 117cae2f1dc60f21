format: 1
name: mit-flowiid
version: 1
description: >-
  FlowIID's released script: ten lights of each test object, with no mask and no scaling. Albedo pools all ten.
source: mit
samples:
  scenes: [cup2, deer, frog2, paper2, pear, potato, raccoon, sun, teabag1, turtle]
  views: [_light01, _light02, _light03, _light04, _light05, _light06, _light07, _light08, _light09, _light10]
prepare:
  shading: ratio
  recipe: {size: null, target: 0.8}
  grey: true
  masked: false
  pooled_albedo: true
metrics:
  lmse: {definition: plain_lmse, window: 20}
  mse: {definition: plain_mse}
  dssim: {definition: plain_dssim}
average: arithmetic
