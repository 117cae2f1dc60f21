# cp -r examples/own-network lab && cd lab
# flowiid init . --profile unet.yaml
# flowiid run --data mit=PATH
extends: score
renders:
  rendered: {rooms: 120, objects: 120, size: 128}
recipe: {size: 128, shading: rgb, min_valid: 0.05}
own_models:
  unet:
    sources: [rendered]
    train: python train.py {shards} {out} {epochs} {learning_rate} {width}
    params: {epochs: 40, learning_rate: 0.002, width: 16}
    method: torch:unet:UNet@{out}/ep*.pt
    declare: {arguments: {width: "{width}"}, free_scale: true}
