"""Hypersim's HDF5 images. Nearly all of h5py's time is zlib's, and libdeflate takes half of that."""

import io
from typing import Any

import deflate
import h5py
import numpy as np
from numpy.typing import NDArray

from flowiid.common.errors import FlowIIDError
from flowiid.common.listing import File
from flowiid.imaging.io import merge_planes, require_size


def read_hdf5(file: File, channels: int) -> NDArray[Any]:
    """Return the H×W×channels array named `dataset`, as float32."""
    content = file.read()
    try:
        with h5py.File(io.BytesIO(content)) as container:
            dataset = container["dataset"]
            if dataset.shape[2:] != ((channels,) if channels > 1 else ()) or dataset.ndim < 2:
                raise FlowIIDError(f"{file} has the shape {dataset.shape}, not that of a {channels}-channel image.")
            require_size(dataset.shape[0], dataset.shape[1], file)
            planes = (
                _inflate(dataset, memoryview(content))
                if _is_plain_gzip(dataset)
                else np.atleast_3d(dataset[()]).transpose(2, 0, 1)
            )
    except (OSError, KeyError, ValueError, TypeError, OverflowError, RuntimeError, deflate.DeflateError) as error:
        raise FlowIIDError(f"{file} is damaged or is not a Hypersim image. Fetch it again.") from error
    return merge_planes(list(planes))


def _is_plain_gzip(dataset: h5py.Dataset) -> bool:
    one_filter = dataset.compression == "gzip" and dataset.id.get_create_plist().get_nfilters() == 1
    return one_filter and dataset.chunks[2:] in ((), (1,))


def _inflate(dataset: h5py.Dataset, content: memoryview) -> NDArray[Any]:
    (height, width), dtype = dataset.chunks[:2], dataset.dtype
    planes = np.full((*(dataset.shape[2:] or (1,)), *dataset.shape[:2]), dataset.fillvalue, dtype)

    def place(chunk: Any) -> None:
        stored = content[chunk.byte_offset : chunk.byte_offset + chunk.size]
        raw = stored if chunk.filter_mask else deflate.zlib_decompress(stored, height * width * dtype.itemsize)
        top, left, channel = (*chunk.chunk_offset, 0)[:3]
        target = planes[channel, top : top + height, left : left + width]
        target[:] = np.frombuffer(raw, dtype).reshape(height, width)[: target.shape[0], : target.shape[1]]

    dataset.id.chunk_iter(place)
    return planes
