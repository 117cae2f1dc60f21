# What `layout: NAME` declares for a published method: the files and colour spaces of its own inference script.
# Each was read from the source that is named. None has been run with its real weights.

crefnet:  # JundanLuo/CRefNet, infer.py at 2afe559
  input_space: srgb
  output_space: linear
  outputs: {albedo: "{name}_r.npy", shading: "{name}_s.npy"}
  free_scale: true

flowiid-release:  # mithleshsingla/FlowIID, inference.py at f2ba57d
  input_space: linear
  input_format: png
  output_space: linear
  outputs: {albedo: "albedo/{name}_albedo.png", shading: "shading/{name}_shading.png"}
  trained_on: [Hypersim, InteriorVerse, MID]

marigold-lighting:  # prs-eth/Marigold, script/iid/run.py at 3f74cba
  input_space: gamma2.2
  output_space: linear
  outputs: {albedo: "{name}_albedo.npy", shading: "{name}_shading.npy", residual: "{name}_residual.npy"}
  trained_on: [Hypersim]

marigold-appearance:  # the same script
  input_space: gamma2.2
  output_space: gamma2.2
  outputs: {albedo: "{name}_albedo.npy"}
  trained_on: [InteriorVerse]

niid-net:  # zju3dv/NIID-Net, decompose.py at 2752b1d
  input_space: srgb
  output_space: linear
  outputs: {albedo: "{name}_pred_R.npy", shading: "{name}_pred_S.npy"}
  free_scale: true

kocsis:  # Peter-Kocsis/IntrinsicImageDiffusion, iid/material_diffusion/__main__.py at f97928b
  input_space: gamma2.2
  output_space: linear
  outputs: {albedo: "{name}_albedo.png"}
  trained_on: [InteriorVerse]

rgbx:  # zheng95z/rgbx, rgb2x/pipeline_rgb2x.py at 168f2d7. Its demo saves no files, so their names are yours
  input_space: linear
  output_space: gamma2.2

pie-net:  # Morpheus3000/PIE-Net, Eval.py at 8cb0422. The source does not settle its colour spaces, so state them
  input_format: png
  outputs: {albedo: "{name}_pred_alb.png", shading: "{name}_pred_shd.png"}
  free_scale: true
