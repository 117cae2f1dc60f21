"""The benchmark suite for intrinsic image decomposition: image = albedo × shading."""
