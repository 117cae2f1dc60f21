"""The words by which files and networks name a component."""

LAYER_NAMES = {
    **dict.fromkeys(("albedo", "alb", "reflectance", "refl", "r"), "albedo"),  # `r` and `s` are CRefNet's and Bell's
    **dict.fromkeys(("shading", "shd", "illumination", "irradiance", "s"), "shading"),
    **dict.fromkeys(("residual",), "residual"),
}
