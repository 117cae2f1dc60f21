format: 1
name: mit-barron
version: 1
description: >-
  Barron and Malik's ten test objects at native size, inside the mask, with RGB albedo.
source: mit
samples:
  scenes: [cup2, deer, frog2, paper2, pear, potato, raccoon, sun, teabag1, turtle]
  views: [""]
metrics:
  lmse: {definition: barron_lmse, components: [both, albedo, shading]}
  mse: {definition: mse}
  dssim: {definition: dssim}
average: geometric
