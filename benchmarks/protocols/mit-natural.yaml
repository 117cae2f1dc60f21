format: 1
name: mit-natural
version: 1
description: >-
  Barron and Malik's ten test objects under coloured light, cropped, with RGB shading.
source: mit-natural
samples:
  scenes: [cup2, deer, frog2, paper2, pear, potato, raccoon, sun, teabag1, turtle]
prepare:
  erode: 1
metrics:
  lmse: {definition: barron_lmse, components: [both, albedo, shading]}
  mse: {definition: mse}
average: geometric
