"""What the public functions accept. Only type checkers import this, since it imports the heavy libraries."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TypeAlias

import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from arcuate.data.treebank import Sentence
from arcuate.models.opening import ModelLike as ModelLike

Matrix: TypeAlias = xr.DataArray | pd.DataFrame | ArrayLike
#: One participant's responses, or everyone's by name.
BrainLike: TypeAlias = Matrix | Mapping[str, Matrix]
#: One model's vectors, or several models' by name.
FeaturesLike: TypeAlias = Matrix | Mapping[str, Matrix]
#: A table from `read_stimuli`, texts, or a treebank's sentences.
StimuliLike: TypeAlias = pd.DataFrame | pd.Series | Sequence[str] | Sequence[Sentence]
#: Stimuli, or the file that holds them.
StimuliSource: TypeAlias = StimuliLike | str | PathLike[str]
