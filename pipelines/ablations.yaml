# The paper's two ablations and a sweep over Euler steps, at demo size, over three seeds. All share one VAE.
extends: demo
flows:
  flowiid-demo: {}
  flowiid-demo-seed1: {seed: 1}
  flowiid-demo-seed2: {seed: 2}
  no-concatenation: {model: {concatenate: false}}
  no-concatenation-seed1: {seed: 1, model: {concatenate: false}}
  no-concatenation-seed2: {seed: 2, model: {concatenate: false}}
  five-blocks: {model: {fifth_block: true}}
  five-blocks-seed1: {seed: 1, model: {fifth_block: true}}
  five-blocks-seed2: {seed: 2, model: {fifth_block: true}}
sweeps:
  holdout: {model: flowiid-demo, steps: [2, 4, 8]}
