format: 1
name: mit-grosse
version: 1
description: >-
  The sixteen objects of Grosse et al., in grey. Eight of them are Barron and Malik's training objects.
source: mit
samples:
  split: null
  scenes: [box, cup1, cup2, deer, dinosaur, frog1, frog2, panther, paper1, paper2, raccoon, squirrel, sun, teabag1,
    teabag2, turtle]
  views: [""]
prepare:
  grey: true
metrics:
  lmse: {definition: grosse_lmse, window: 20, components: [both, albedo, shading]}
average: arithmetic
