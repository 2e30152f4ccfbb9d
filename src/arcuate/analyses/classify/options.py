"""The options of `classify`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from arcuate.analyses.steps import AnalysisOptions, Reference
from arcuate.errors import InputError, check_choice, check_count
from arcuate.options import Unused, as_names, unused_unless

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs

CONTROLS = ("position", "length", "static", "untrained")
OF_A_MODEL = ("static", "untrained")
MOST_PERMUTATIONS = 10_000


@dataclass(frozen=True, kw_only=True)
class ClassifyOptions(AnalysisOptions):
    """What is read out, and how.

    Parameters
    ----------
    label
        The column of the stimuli to read out. Rows where it is empty are left out.
    kind
        Whether the label is a "class" or a "number". By default, words and up to 10 distinct whole numbers are
        classes.
    groups
        The column whose groups are held out whole, or "none". By default the passage or the item. No sentence is
        ever both trained and tested on.
    train
        Train only on the rows that meet conditions such as voice=active. By default, on those that test leaves.
    test
        Test only on the rows that meet such conditions. By default, on those that train leaves.
    cv
        The number of folds. Each one's penalty is chosen on the others.
    controls
        The baselines: "position" (the word's place in its sentence, or a sentence's length), "length" (the place
        from both ends), "static" (a transformer's input embeddings) and "untrained" (random weights); or "all" or
        "none". By default all that the features allow, but for length.
    draws
        How many draws of random weights make the untrained baseline.
    reference
        What the other scores are compared with: a model's name, or conditions such as layer=0. By default step 0,
        else the intact model, else the first.
    permutations
        How many times to shuffle the labels and fit again, for `p_permutation`.
    seed
        Decides the folds, the shuffles and the random weights.
    device
        Where the untrained baseline runs, as for `embed`.
    trust_remote_code
        Let a model run the Python code in its repository, also when it is opened again for a baseline. Read that
        code first.
    """

    label: str
    kind: Literal["auto", "class", "number"] = "auto"
    groups: str = "auto"
    train: Sequence[str] | Mapping[str, Any] = ()
    test: Sequence[str] | Mapping[str, Any] = ()
    cv: int = 5
    controls: str | Sequence[str] = "auto"
    draws: int = 3
    reference: Reference = None
    permutations: int = 0
    seed: int = 0
    device: str = "auto"
    trust_remote_code: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("label", "groups"):
            if not isinstance(getattr(self, name), str):
                raise InputError(
                    f"--{name} is the name of a column of the stimuli. Add the values to their table, or to the "
                    'features as in assign_coords(role=("stimulus", values)).'
                )
        check_count("cv", self.cv, 3)
        check_count("draws", self.draws, 1, 100)
        check_count("permutations", self.permutations, 0, MOST_PERMUTATIONS)
        check_count("seed", self.seed, 0, 2**32 - 1)
        for name in as_names(self.controls):
            check_choice("controls", name, [*CONTROLS, "auto", "all", "none"])

    @property
    def control_kinds(self) -> list[str]:
        names = as_names(self.controls)
        usual = [kind for kind in CONTROLS if "all" in names or ("auto" in names and kind != "length")]
        return [kind for kind in CONTROLS if kind in (*names, *usual)]

    def unused(self, inputs: Inputs) -> Unused:
        is_run = "untrained" in self.control_kinds and self.followed_models(inputs)
        reason = "is only for a transformer's baseline untrained, and none is made. Leave it out."
        unused = unused_unless(is_run, "draws", reason) | self.unused_trust(inputs)
        return unused | unused_unless(is_run or self.device == "cpu", "device", reason)

    def followed_models(self, inputs: Inputs) -> list[str]:
        from arcuate.analyses.classify.baselines import can_run_again

        if not set(OF_A_MODEL) & set(self.control_kinds):
            return []
        followed = [name for name in inputs.transformers() if can_run_again(inputs.outlines[name])]
        if (asked := [kind for kind in OF_A_MODEL if kind in as_names(self.controls)]) and not followed:
            raise InputError(
                f'The baseline "{asked[0]}" needs a transformer that can be run again on these rows, and the '
                "features name none. Give --model, or features from embed, or leave out --controls."
            )
        return followed
