"""Runs networks quickly, in torch or ONNX Runtime, and exports them."""

from collections.abc import Callable
from typing import Any

# A linear 1×3×H×W image, and for a flow its 1×C×h×w noise → 1×1×H×W shading. All are float32 NumPy arrays.
Engine = Callable[..., Any]
