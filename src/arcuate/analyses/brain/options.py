"""The options that the analyses of models against brains share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from arcuate.analyses.brain.controls import OF_A_MODEL, control_names, usual_controls
from arcuate.analyses.steps import AnalysisOptions, Reference
from arcuate.errors import InputError, check_count
from arcuate.options import Unused, as_names, unused_unless

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs

#: The name of the one participant that `average` leaves.
AVERAGE = "average"
LARGEST_RADIUS = 50


class Splitter(Protocol):
    """What scikit-learn's cross-validators have."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any: ...


@dataclass(frozen=True, kw_only=True)
class BrainOptions(AnalysisOptions):
    """The options of `decode`, `encode` and `rsa`.

    Parameters
    ----------
    groups
        The column whose stimuli belong together: they share a fold, and RSA leaves out their pairs. "auto" takes
        passage, else story, else item; "run" takes each participant's scanner runs; "none" keeps no groups.
    shuffle
        The order of the stimuli means nothing, as in a table sorted by category. Groups are dealt into folds at
        random, and RSA keeps the pairs of neighbours.
    gap
        Leave so many rows on each side of a test fold out of training, or in RSA the pairs that lie so near. By
        default, as far as neighbouring responses are alike, and in RSA twice that.
    region
        Score these regions, each on its own: names, patterns such as "lang*", or "all".
    missing
        With "drop", a participant who has no row for some stimuli is scored on the rest.
    delays
        For a continuous recording, the seconds by which each word's vector is delayed. By default 2, 4, 6 and 8.
    lags
        Or cut the recording at these seconds from each word's onset, or take these from epochs. A range is
        written first:last:step, as in -0.5:1:0.05.
    window
        The seconds of the recording that are averaged about each lag. By default the step between lags, up to 0.2.
    average
        Average the participants first, each value over those who have it. They must have the same voxels.
    controls
        Shown beside the models: any of length, position, frequency, static, untrained, surprisal and the numeric
        columns of the stimuli; or "all" or "none". "auto" is length and position, or with delays, length and
        word_rate.
    spillover
        For a response to each word, the controls length, frequency and surprisal also have the values of so many
        words before it.
    language
        The texts' language, such as "en", for the control frequency.
    reference
        What the others are compared with: a model's name, or conditions such as layer=0. By default step 0,
        else the first model.
    pool_tasks
        Also test the mean of these fine-tuned models against step 0.
    significance
        The level α at which the findings judge p-values.
    permutations
        How many times to exchange groups and analyse again, for a p-value of the headline score.
    seed
        Decides shuffled folds, the permutations and the untrained control.
    trust_remote_code
        Let a model run the Python code in its repository, also when it is opened again for a control. Read that
        code first.
    """

    groups: str | None = "auto"
    shuffle: bool = False
    gap: int | None = None
    region: str | Sequence[str] | None = None
    missing: Literal["error", "drop"] = "error"
    delays: float | str | Sequence[float | str] | None = None
    lags: float | str | Sequence[float | str] | None = None
    window: float | None = None
    average: bool = False
    controls: str | Sequence[str] = ()
    spillover: int = 2
    language: str | None = None
    reference: Reference = None
    pool_tasks: Sequence[str] = ()
    significance: float = 0.05
    permutations: int = 0
    seed: int = 0
    trust_remote_code: bool = False

    FOR_TABLES: ClassVar[tuple[str, ...]] = ("reference", "pool_tasks", "significance")
    FOR_CONTROLS: ClassVar = (
        "controls",
        "language",
        "beyond",
        "seed",
        "spillover",
        "lags",
        "trust_remote_code",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("permutations", self.permutations, 0, 100_000)
        check_count("seed", self.seed, 0, 2**32 - 1)
        check_count("spillover", self.spillover, 0, 20)
        for name in ("delays", "lags"):
            if hasattr(times := getattr(self, name), "tolist"):
                object.__setattr__(self, name, times.tolist())
        if self.gap is not None:
            check_count("gap", self.gap, 0, 2**31)
        if self.shuffle not in (True, False):
            raise InputError(f"--shuffle cannot be {self.shuffle!r}. Give True or False.")
        if not (isinstance(self.significance, float) and 0 < self.significance < 1):
            raise InputError(f"--significance cannot be {self.significance!r}. Give a level such as 0.05.")

    def unused(self, inputs: Inputs) -> Unused:
        from arcuate.data.columns import are_words

        spills = are_words(inputs.stimuli) and not self.resamples(inputs)
        return (
            self._gap_overruled(self.shuffle, "with --shuffle, which says that the order means nothing")
            | unused_unless(
                self.resamples(inputs),
                "delays",
                "are for continuous recordings that are not cut at --lags. Leave them out.",
            )
            | unused_unless(
                self.lags is not None, "window", "is that of --lags. Give those, or leave it out."
            )
            | unused_unless(spills, "spillover", "is for a response to each word. Leave it out.")
            | self.unused_trust(inputs)
        )

    def resamples(self, inputs: Inputs) -> bool:
        """Whether the rows will be a recording's samples."""
        return bool(inputs.brain.takes) and self.lags is None

    def _gap_overruled(self, overruled: bool, by: str) -> Unused:
        return unused_unless(
            not (overruled and self.gap), "gap", f"changes nothing {by}. Leave one of the two out."
        )

    @property
    def ignores_order(self) -> bool:
        return bool(self.shuffle)

    @property
    def links_participants(self) -> bool:
        """Permutations are the same for all participants, and follow how far all their responses drift."""
        return self.permutations > 0 and not self.ignores_order

    @property
    def bases(self) -> Reference:
        """What the models must go beyond."""
        return None

    def wanted_controls(self, inputs: Inputs) -> list[str]:
        """The `controls`, with those that the models must go beyond."""
        from arcuate.analyses.brain.beyond import read_beyond

        usual = usual_controls(resampled=self.resamples(inputs))
        named = [
            control for name in as_names(self.controls) for control in (usual if name == "auto" else [name])
        ]
        named += usual if "all" in named else []
        return as_names([*named, *read_beyond(self.bases, list(inputs.outlines)).controls])

    def followed_models(self, inputs: Inputs) -> list[str]:
        runs_a_model = set(control_names(self.wanted_controls(inputs))) & set(OF_A_MODEL)
        return inputs.transformers()[:1] if runs_a_model else []

    def linked_models(self, inputs: Inputs) -> list[str]:
        from arcuate.analyses.brain.beyond import read_beyond

        return read_beyond(self.bases, list(inputs.outlines)).models_among(list(inputs.outlines))


@dataclass(frozen=True, kw_only=True)
class RegressionOptions(BrainOptions):
    """The options of `decode` and `encode`.

    Parameters
    ----------
    cv
        The number of folds: whole scanner runs if there are enough, else unbroken stretches in the order of
        presentation. In Python, also a scikit-learn splitter, which decides the folds alone.
    test
        Hold out only these, in place of outer folds: stories or ids by name, or conditions such as split=test. The
        folds of cv then choose the penalties among the other rows. In Python, also a mask over the rows.
    alphas
        The ridge penalties to choose from. By default 15, which scale with the predictors.
    standardize
        Scale each unit of the features to variance 1, so that no few units decide the scores.
    beyond
        Score what each model has beyond all of these together: "controls", or any controls, numeric columns and
        models. Encoding adds the unique variance, and decoding takes what is left of the features.
    device
        "cuda" solves the regressions on a GPU. "auto" leaves them on the CPU, and so does "mps", which has
        no float64.
    """

    controls: str | Sequence[str] = "auto"
    cv: int | Splitter = 8
    test: str | int | Sequence[str | int] | Mapping[str, Any] | None = None
    alphas: Sequence[float] | None = None
    standardize: bool = True
    beyond: Reference = None
    device: str = "auto"

    def unused(self, inputs: Inputs) -> Unused:
        by_splitter = self._gap_overruled(
            hasattr(self.cv, "split") and not hasattr(self.cv, "test_fold"),
            "beside a splitter, which decides the folds alone",
        )
        return by_splitter | super().unused(inputs)

    @property
    def bases(self) -> Reference:
        return self.beyond

    @property
    def solver_device(self) -> str:
        return "cpu" if self.device in ("auto", "mps") else self.device


def check_radius(radius: Any) -> None:
    if radius is not None and (
        isinstance(radius, bool) or not isinstance(radius, Real) or not 0 < float(radius) <= LARGEST_RADIUS
    ):
        raise InputError(
            f"--searchlight cannot be {radius!r}. Give a radius in millimetres, up to {LARGEST_RADIUS}, such as 6."
        )
