"""Least-squares integration of a gradient field inside a mask."""

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

from flowiid.common.errors import FlowIIDError
from flowiid.imaging.color import Image, Mask

_DIRECT_BELOW = 1500  # unknowns


def integrate(down: Image, across: Image, mask: Mask) -> Image:
    """Return the H×W field whose forward differences inside the mask are closest to the given ones.

    Each connected part has a free constant. It is set to make the part's mean zero.
    """
    index = np.cumsum(mask, dtype=np.int32).reshape(mask.shape) - 1
    vertical, horizontal = mask[1:] & mask[:-1], mask[:, 1:] & mask[:, :-1]
    start = np.concatenate([index[:-1][vertical], index[:, :-1][horizontal]])
    end = np.concatenate([index[1:][vertical], index[:, 1:][horizontal]])
    wanted, count = np.concatenate([down[vertical], across[horizontal]]), int(mask.sum())
    part = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)[1][mask]
    degree = (np.bincount(start, minlength=count) + np.bincount(end, minlength=count)).astype(float)
    degree[np.unique(part, return_index=True)[1]] += 1  # pins one pixel of each part, which makes the system definite
    links = sparse.csr_array((np.ones(len(start)), (start, end)), shape=(count, count))
    laplacian = (sparse.diags_array(degree) - links - links.T).tocsr()
    divergence = np.bincount(end, wanted, count) - np.bincount(start, wanted, count)
    cycle = LinearOperator(laplacian.shape, _Multigrid(laplacian, *np.nonzero(mask)).solve, dtype=float)
    solution, failed = cg(laplacian, divergence, rtol=1e-7, maxiter=2000, M=cycle)
    if failed:
        raise FlowIIDError("The Poisson solve did not converge on this mask.")
    field = np.zeros(mask.shape)
    field[mask] = solution - (np.bincount(part, solution) / np.maximum(np.bincount(part), 1))[part]
    return field


class _Multigrid:
    """One V-cycle of smoothed aggregation over 3×3 pixels: the preconditioner."""

    def __init__(self, matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> None:
        self.matrix, count = matrix, len(rows)
        if count < _DIRECT_BELOW:
            self.direct = splu(matrix.tocsc())
            return
        self.direct = None
        self.relaxation = 0.75 / matrix.diagonal()
        width = columns.max() // 3 + 1
        cells, cell = np.unique(rows // 3 * width + columns // 3, return_inverse=True)
        aggregate = sparse.csr_array((np.ones(count), cell, np.arange(count + 1)))
        self.spread = (aggregate - sparse.diags_array(0.9 * self.relaxation) @ (matrix @ aggregate)).tocsr()
        self.gather = self.spread.T.tocsr()
        self.coarser = _Multigrid((self.gather @ (matrix @ self.spread)).tocsr(), *np.divmod(cells, width))

    def solve(self, residual: np.ndarray) -> np.ndarray:
        if self.direct is not None:
            return self.direct.solve(residual)
        x = self.relaxation * residual
        x += self.spread @ self.coarser.solve(self.gather @ (residual - self.matrix @ x))
        return x + self.relaxation * (residual - self.matrix @ x)
