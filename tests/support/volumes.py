"""Made-up volumes and masks, and NIfTI files of them."""

import nibabel
import numpy as np
from scipy import ndimage

AFFINE = np.array([[-0.8, 0, 0, 40], [0, 1.1, 0, -20], [0, 0, 2.5, 300], [0, 0, 0, 1]])


def blob(seed, shape, smoothing=2):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), smoothing)
    return field > np.quantile(field, 0.7)


def block(shift=0):
    """No flip or swap of its axes leaves it where it is."""
    labels = np.zeros((24, 20, 16), np.uint8)
    labels[2:10, 4:10, 2 + shift : 6 + shift] = 1
    return labels


def nifti(labels, affine=AFFINE, unit="mm", kind=nibabel.Nifti1Image):
    image = kind(labels, affine)
    image.header.set_xyzt_units(unit)
    return image


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image, path)
    return str(path)
