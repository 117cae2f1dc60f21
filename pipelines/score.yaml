# A workspace that trains nothing, and only scores. Needs --data mit=PATH. Add your own methods and benchmarks.
vaes: []
methods: [flowiid-lite, retinex-color, constant-shading]
benchmarks:
  mit-barron: {protocol: mit-barron, data: mit}
