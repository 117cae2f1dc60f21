"""Whether a compact checkpoint's graph was made from the weights beside it."""

import numpy as np

from flowiid.common.files import recall, remember
from flowiid.models.checkpoint import BUILT_IN, Checkpoint
from flowiid.models.runtime.onnx_engine import WEIGHTS_HASH, Graph

_PROBE_SIDE = 64
_ROUNDING = 5e-3  # of the graph's kernels to float16, after batch norms were folded into them


def graph_fits(graph: Graph, checkpoint: Checkpoint) -> bool:
    if checkpoint.folder in BUILT_IN.values():  # the tests hold this
        return True
    if WEIGHTS_HASH in graph.metadata:
        return graph.metadata[WEIGHTS_HASH] == checkpoint.weights_digest() and graph.info.model == checkpoint.info.model
    # Release 0.1.0 did not record the hash, so both are run once.
    if (fits := recall("graphs", key := checkpoint.digest())) is None:
        remember("graphs", key, fits := graph.info.model == checkpoint.info.model and _agree(graph, checkpoint))
    return fits


def _agree(graph: Graph, checkpoint: Checkpoint) -> bool:
    import torch

    from flowiid.models.runtime.torch_engine import Sampler

    info, rng = checkpoint.info, np.random.default_rng(0)
    shapes = (1, 3, _PROBE_SIDE, _PROBE_SIDE), info.architecture.noise_shape(info.model, 1, _PROBE_SIDE, _PROBE_SIDE)
    inputs = [rng.random(shape, np.float32) for shape in shapes if shape]
    expected = Sampler(checkpoint.network(), graph.info.inference.steps)(*map(torch.from_numpy, inputs)).numpy()
    return bool(np.allclose(graph(*inputs), expected, rtol=_ROUNDING, atol=_ROUNDING * expected.mean()))
