format: 1
name: sintel-fan
version: 1
description: >-
  Both folds of Fan et al.'s Sintel scene split. Published methods train on one fold and test on the other, so a model
  that never saw Sintel is not their peer.
source: sintel
metrics:
  mse: {definition: fan_mse, view: channels-8bit}
  lmse: {definition: fan_lmse, view: channels-8bit}
  dssim: {definition: dssim, view: channels-8bit}
average: arithmetic
samples:  # as listed in fqnchina/IntrinsicImage at 48fd652
  folds:
    test: [alley_2, bamboo_2, bandage_2, cave_4, market_5, mountain_1, sleeping_2, temple_3]
    train: [alley_1, bamboo_1, cave_2, market_2, market_6, shaman_2, sleeping_1, temple_2]
  frames:
    "alley_2_frame_####": "1-50"
    "bamboo_2_frame_####": "1-50"
    "bandage_2_frame_####": "1-50"
    "cave_4_frame_####": "1-50"
    "market_5_frame_####": "1-50"
    "mountain_1_frame_####": "1-50"
    "sleeping_2_frame_####": "1-50"
    "temple_3_frame_####": "1-50"
    "alley_1_frame_####": "1-50"
    "bamboo_1_frame_####": "1-50"
    "cave_2_frame_####": "1-50"
    "market_2_frame_####": "1-50"
    "market_6_frame_####": "1-40"
    "shaman_2_frame_####": "1-50"
    "sleeping_1_frame_####": "1-50"
    "temple_2_frame_####": "1-50"
