"""Encoders and decoders that are fitted to all the data, and then take new texts and responses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from arcuate.analyses.brain.fitted.options import Running, TrainOptions
from arcuate.analyses.brain.fitted.outcomes import TransferResult
from arcuate.analyses.record import Analysis, Later, only_cell
from arcuate.options import takes
from arcuate.results.result import Result

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from arcuate.aliases import BrainLike, FeaturesLike
    from arcuate.analyses.brain.fitted.recipe import Recipe
    from arcuate.analyses.brain.linear import LinearMap
    from arcuate.results.page import Page

FILE_NAME = "weights.safetensors"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Fitted(Result):
    """What encoders and decoders share. Wherever one takes texts, it also takes their features.

    Beside texts, `model`, `device` and `trust_remote_code` say how the language model is run.

    Attributes
    ----------
    participants
        The stimuli and voxels that were used and left out, the folds, and the median `alpha`.
    recipe
        How the features were made, and which stimuli were trained on.
    maps
        Each participant's regression.
    """

    participants: pd.DataFrame
    recipe: Recipe
    maps: dict[str, LinearMap]

    other_files: ClassVar = (FILE_NAME,)
    decodes: ClassVar[bool]

    @property
    def weights(self) -> dict[str, xr.DataArray]:
        """For each participant, with the dimensions ([lag,] unit, voxel), in the features' and responses' units."""
        return {
            name: linear_map.columns.labelled(
                linear_map.weights.T if self.decodes else linear_map.weights, "unit", self.recipe.unit_coords
            )
            for name, linear_map in self.maps.items()
        }

    def transfer(
        self,
        brain: BrainLike,
        features: Any = None,
        *,
        participant: str | None = None,
        groups: str | None = "auto",
        missing: Literal["error", "drop"] = "error",
        **running: Any,
    ) -> TransferResult:
        """Score this model on other responses of its participants, without the texts that it was trained on.

        Parameters
        ----------
        features
            Of the responses' stimuli, or their texts. By default those that `brain` was read with.
        participant
            Whose model to use, where `brain` has one participant under another name.
        groups, missing
            As in `encode`.
        """
        from arcuate.analyses.brain.fitted.transfer import transferred

        options = {"participant": participant, "groups": groups, "missing": missing}
        return TransferResult(**transferred(self, brain, features, options, Running(**running)))

    def page(self) -> Page:
        from arcuate.analyses.brain.fitted.page import training_page

        return training_page(self)

    def write_other_files(self, folder: Path) -> None:
        from arcuate.analyses.brain.fitted.file import write_fitted

        write_fitted(self.recipe, self.maps, folder / FILE_NAME)

    @classmethod
    def read_other_files(cls, folder: Path, record: Mapping[str, Any]) -> dict[str, Any]:
        from arcuate.analyses.brain.fitted.file import read_fitted

        return dict(zip(("recipe", "maps"), read_fitted(folder / FILE_NAME), strict=True))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Encoder(Fitted):
    """What `train_encoder` fitted. ``features @ weights + intercepts`` are its predictions."""

    decodes: ClassVar = False

    @property
    def intercepts(self) -> dict[str, xr.DataArray]:
        return {
            name: linear_map.columns.labelled(linear_map.intercepts[None], "unit", {}).squeeze("unit")
            for name, linear_map in self.maps.items()
        }

    @property
    def alphas(self) -> dict[str, xr.DataArray]:
        """Each voxel's penalty, on the features as they were scaled."""
        return {
            name: linear_map.columns.labelled(linear_map.alphas[None], "unit", {}).squeeze("unit")
            for name, linear_map in self.maps.items()
        }

    def predict(
        self, texts: Any, *, by: Literal["voxel", "region"] = "voxel", **running: Any
    ) -> dict[str, xr.DataArray]:
        """Each participant's responses, in their own units, with the dimensions ([lag,] stimulus, voxel or region).

        After a continuous recording, `texts` are words with times, and the rows are samples.
        """
        from arcuate.analyses.brain.fitted.encoding import predicted

        return predicted(self, texts, by, Running(**running))

    def extremes(
        self,
        texts: Any = None,
        *,
        corpus: str | Path | Sequence[str | Path] | None = None,
        region: str | Sequence[str] | None = None,
        participant: str | None = None,
        count: int = 10,
        length: Sequence[int] | None = None,
        **running: Any,
    ) -> pd.DataFrame:
        """The `count` texts that should most drive and most suppress each region. They are read a batch at a time.

        Parameters
        ----------
        texts
            Any iterable of them, a table, or a file of stimuli.
        corpus
            Or running text, which is cut into sentences: .txt, Parquet or CoNLL-U files, or a folder of them.
        region, participant
            By default every region, and the participants' mean.
        length
            The fewest and the most words of a text. By default any, and in a corpus from 4 to 40.
        """
        from arcuate.analyses.brain.fitted.extremes import extremes_among, texts_to_search

        search = texts_to_search(self.recipe, texts, corpus, length, Running(**running))
        return extremes_among(self, search, region, participant, count)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Decoder(Fitted):
    """What `train_decoder` fitted. `participant` says whose model to use for one who has another name."""

    decodes: ClassVar = True

    @property
    def alphas(self) -> dict[str, float]:
        return {name: float(linear_map.alphas[0]) for name, linear_map in self.maps.items()}

    def predict(self, brain: BrainLike, *, participant: str | None = None) -> dict[str, xr.DataArray]:
        """Each participant's features, in their own units, with the dimensions (stimulus, unit)."""
        from arcuate.analyses.brain.fitted.decoding import decoded

        return decoded(self, brain, participant)

    def candidates(
        self,
        brain: BrainLike,
        texts: Any,
        *,
        count: int | None = None,
        participant: str | None = None,
        **running: Any,
    ) -> pd.DataFrame:
        """Rank `texts` for each response, by their cosine with its decoded vector. 0 is the nearest.

        With `count`, only so many are kept for each.
        """
        from arcuate.analyses.brain.fitted.decoding import ranked_candidates

        return ranked_candidates(
            self, self.predict(brain, participant=participant), texts, count, Running(**running)
        )


@takes(TrainOptions)
def train_encoder(brain: BrainLike, features: FeaturesLike, *, options: TrainOptions) -> Encoder:
    """Fit an encoder to all the data, with each voxel's penalty chosen as in `encode`.

    Parameters
    ----------
    brain, features
        As for `decode`, with one model at one layer.
    """
    from arcuate.analyses.inputs import Inputs

    return TRAIN_ENCODER.run(Inputs.of_features(features, brain), options)


@takes(TrainOptions)
def train_decoder(brain: BrainLike, features: FeaturesLike, *, options: TrainOptions) -> Decoder:
    """Fit a decoder to all the data, with its penalty chosen as in `decode`. It reads all regions and lags together.

    Parameters
    ----------
    brain, features
        As for `decode`, with one model at one layer.
    """
    from arcuate.analyses.inputs import Inputs

    return TRAIN_DECODER.run(Inputs.of_features(features, brain), options)


def _training(name: str, function: Any, result: Any) -> Analysis[Any]:
    return Analysis(
        name=name,
        about="Fit an encoder or a decoder to all the data, and save it.",
        function=function,
        options=TrainOptions,
        result=result,
        needs=("brain", "features"),
        check=Later(f"{__name__}.training", "check"),
        fit=Later(f"{__name__}.training", f"fit_{name}"),
        summarise=only_cell,
        takes_words=True,
        is_cached=False,
    )


TRAIN_ENCODER: Analysis[Encoder] = _training("encoder", train_encoder, Encoder)
TRAIN_DECODER: Analysis[Decoder] = _training("decoder", train_decoder, Decoder)
