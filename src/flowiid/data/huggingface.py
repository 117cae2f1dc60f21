"""A Hugging Face dataset whose transform reads the samples."""

from typing import Any

import datasets


class Transformed(datasets.Dataset):
    def set_format(self, type: str | None = None, *arguments: Any, **options: Any) -> None:
        """Its samples are torch's already. Setting that format would remove the transform, and so the images."""
        if type not in ("torch", "pt", "pytorch"):
            super().set_format(type, *arguments, **options)
