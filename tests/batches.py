"""Generated (batch, class, ...) tensors, with every kind of empty and full mask."""

import numpy as np
import torch
from scipy import ndimage

CLASSES = 3


def one_hot(labels):
    return (labels == torch.arange(CLASSES).view(1, -1, *[1] * (labels.ndim - 2))).float()


def segmentations(shape=(9, 14, 12)):
    """Logits, and the reference's label maps. Of the five samples, the first two are ordinary.

    Class 2 is missed in the third and invented in the fourth. The fifth is all background.
    """
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((2, 5, CLASSES, *shape))
    truth, error = ndimage.gaussian_filter(noise, (0, 0, 0, *[1.5] * len(shape)))
    logits = truth + 0.6 * error
    logits[2, 2] = truth[3, 2] = -0.5
    logits[4, 0] = truth[4, 0] = 0.8
    labels = torch.tensor(truth).argmax(1, keepdim=True)
    return torch.tensor(20 * logits, dtype=torch.float32), labels
