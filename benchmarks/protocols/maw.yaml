format: 1
name: maw
version: 1
description: >-
  Measured Albedo in the Wild: the mean albedo of regions of photographs, against its measured value.
source: maw
prepare:
  max_side: 1024
  levelled: false
metrics:
  intensity: {definition: maw_intensity, components: [albedo]}
  chromaticity: {definition: maw_chromaticity, components: [albedo]}
  intensity_scaled: {definition: maw_intensity, scaled: true, components: [albedo]}
  chromaticity_scaled: {definition: maw_chromaticity, scaled: true, components: [albedo]}
average: arithmetic
