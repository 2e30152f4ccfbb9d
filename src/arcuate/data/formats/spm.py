"""SPM's folders, whose images say in their headers which regressor each estimates."""

import re

import pandas as pd

from arcuate.data.formats.images import Image
from arcuate.errors import InputError

_BETA = re.compile(r"spm_spm:beta \(\d+\) - Sn\((?P<session>\d+)\) (?P<name>.*?)(\*bf\((?P<basis>\d+)\))?")
_MODULATED = re.compile(r".+x.+\^\d+")
# The response and its two derivatives. More are the bins of a finite impulse response.
MOST_BASES = 3


def spm_estimates(images: list[Image]) -> tuple[list[Image], pd.DataFrame] | None:
    """The betas of conditions, with each one's `regressor` and run; None if these are not SPM's betas.

    That leaves out motion and other nuisance regressors, constants, derivatives, modulators and contrasts.
    """
    betas = [(image, found) for image in images if (found := _BETA.fullmatch(image.description.strip()))]
    if not betas:
        return None
    if max(int(found["basis"] or 0) for _, found in betas) > MOST_BASES:
        raise InputError(
            f"{betas[0][0].path.parent} has more than {MOST_BASES} betas for each condition, as from a finite "
            'impulse response. Name the one to use for each trial in a "file" column of the trial table.'
        )
    kept = [
        (image, found)
        for image, found in betas
        if found["basis"] == "1" and not _MODULATED.fullmatch(found["name"])
    ]
    if not kept:
        return None
    labels = pd.DataFrame(
        [(found["name"], found["session"]) for _, found in kept], columns=["regressor", "run"]
    )
    return [image for image, _ in kept], labels if labels.run.nunique() > 1 else labels[["regressor"]]
