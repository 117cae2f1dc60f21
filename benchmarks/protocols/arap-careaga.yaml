format: 1
name: arap-careaga
version: 1
description: >-
  ARAP less duplicate scenes, plus any extra scenes, white-balanced, at a long side of 512.
source: arap
samples:
  duplicates: 0.95
  # No list of all of ARAP is public. These are the scenes that Luo et al. name.
  required_scenes: [
    alley, amsterdam, attic, bamboo, bedroom, bedroom2, blenderscene, bread, breakfast, butterfly, camera,
    caterpillar, chocofur, classroom, classroom2, conference, corner, corridor, cream, dragonfly, hunter, iron,
    katie, kitchen, livingroom, lobby, office, oldclassroom, postit, redhead, restroom, revolution, skin,
    skyscraper, staircase, strawberries, street, tiger, toad, vaulted, villa, violin, whiteroom, workshop
    ]
prepare:
  long_side: 512
  shading: recipe
  recipe: {size: null, target: 0.612, grey: brightness, white_balance: true, min_albedo: 0.004, min_valid: 0.01}
metrics:
  lmse: {definition: grosse_lmse, window: 16}
  rmse: {definition: rmse}
  ssim: {definition: ssim}
  ssim_range2: {definition: ssim, data_range: 2}
average: scene
