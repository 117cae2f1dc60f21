# The demo, then fine-tuned and scored on the real MIT set. Needs --data mit=PATH.
extends: demo
sources:
  mit: {kind: mit, recipe: {size: null, white_balance: false}, max_rejected: 0}
finetunes:
  flowiid-demo-mit: {base: flowiid-demo, source: mit}
benchmarks:
  mit-barron: {protocol: mit-barron, data: mit}
