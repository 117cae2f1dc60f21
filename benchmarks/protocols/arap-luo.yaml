format: 1
name: arap-luo
version: 2
description: >-
  The 123 images of Luo et al. at a long side of 1024, with RGB shading.
source: arap-8bit
samples:
  keys: [
    alley, alley_light0, alley_light1, alley_light2, attic, bamboo, bedroom, bedroom2, bedroom2_light0,
    bedroom2_light1, bedroom_light0, bedroom_light1, blenderscene, blenderscene_light0, blenderscene_light1, bread,
    bread_light0, bread_light1, breakfast, breakfast_light0, breakfast_light1, camera, camera_light0, camera_light1,
    chocofur, chocofur_light0, chocofur_light1, chocofur_light2, classroom, classroom2, classroom2_light0,
    classroom2_light1, classroom_light0, classroom_light1, classroom_light2, conference, conference_light0,
    conference_light1, corner, corner_light0, corner_light1, corner_light2, corridor, corridor_light0,
    corridor_light1, cream, cream_light0, cream_light1, cream_light2, dragonfly, hunter, hunter_light0,
    hunter_light1, hunter_light2, hunter_light3, iron, iron_light0, iron_light1, katie, katie_light0, katie_light2,
    katie_light3, kitchen, kitchen_light0, kitchen_light1, kitchen_light2, livingroom, livingroom_light0,
    livingroom_light1, lobby, oldclassroom, oldclassroom_light0, oldclassroom_light1, oldclassroom_light2,
    oldclassroom_light3, oldclassroom_light4, postit, postit_light0, postit_light1, postit_light2, restroom,
    restroom_light0, restroom_light1, restroom_light2, restroom_light5, revolution, revolution_light0,
    revolution_light1, skin, skyscraper, skyscraper_light0, skyscraper_light1, skyscraper_light2, staircase, street,
    street_light0, street_light1, street_light2, street_light3, toad, vaulted, vaulted_light0, vaulted_light1,
    villa, villa_light0, villa_light1, villa_light2, villa_light3, violin, violin_light0, violin_light1,
    violin_light2, violin_light3, violin_light4, violin_light5, violin_light6, whiteroom, whiteroom_light0,
    whiteroom_light1, whiteroom_light2, workshop, workshop_light0, workshop_light1
    ]
prepare:
  long_side: 1024
  resampling: antialiased
  max_shading: 0.99
metrics:
  lmse: {definition: luo_lmse}
  mse: {definition: mse}
  dssim: {definition: dssim}
average: arithmetic
