"""What to render."""

from pydantic import Field

from flowiid.common.settings import Settings


class RenderSettings(Settings):
    rooms: int = Field(20, ge=0, le=10**6)
    objects: int = Field(20, ge=0, le=10**6)
    size: int = Field(128, ge=16, le=4096)
    seed: int = Field(0, ge=0)
    # Of every `cycle` scenes of a kind, one is for validation and one for testing.
    cycle: int = Field(10, ge=3)
