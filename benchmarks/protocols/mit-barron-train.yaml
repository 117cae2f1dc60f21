format: 1
name: mit-barron-train
version: 1
description: >-
  As mit-barron, on the ten training objects. Make your choices here.
source: mit
samples:
  split: train
  scenes: [apple, box, cup1, dinosaur, frog1, panther, paper1, phone, squirrel, teabag2]
  views: [""]
metrics:
  lmse: {definition: barron_lmse, components: [both, albedo, shading]}
  mse: {definition: mse}
  dssim: {definition: dssim}
average: geometric
