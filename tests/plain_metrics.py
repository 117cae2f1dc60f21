"""LMSE as a private script would write it: the tests' cross-check, and the baseline of `perf/`."""

import numpy as np


def scaled_error(truth, prediction, mask):
    energy = np.sum(prediction**2 * mask)
    factor = np.sum(truth * prediction * mask) / energy if energy > 0 else 0.0
    return np.sum(mask * (truth - factor * prediction) ** 2)


def loop_lmse(truth, prediction, mask, window):
    mask, error, total = mask[..., None], 0.0, 0.0
    for top in range(0, truth.shape[0] - window + 1, window // 2):
        for left in range(0, truth.shape[1] - window + 1, window // 2):
            part = np.s_[top : top + window, left : left + window]
            error += scaled_error(truth[part], prediction[part], mask[part])
            total += np.sum(mask[part] * truth[part] ** 2)
    return error / total
