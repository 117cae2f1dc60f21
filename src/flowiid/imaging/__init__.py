"""Reading, writing and resizing images. Inside flowiid an image is linear float32, H×W×C."""

import os

MAX_PIXELS = 150_000_000

# OpenCV reads these once, when it is first imported.
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
