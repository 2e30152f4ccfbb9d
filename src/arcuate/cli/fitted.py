"""The commands that fit a model to all the data, and that use it."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from arcuate.analyses.brain.fitted import TRAIN_DECODER, TRAIN_ENCODER, Decoder, Encoder, Fitted
from arcuate.analyses.brain.fitted.options import Running
from arcuate.analyses.brain.fitted.outcomes import PredictionResult, TransferResult
from arcuate.api.reading import read_brain, read_features, read_stimuli, read_texts, read_words
from arcuate.cli.analyses import with_options_of
from arcuate.cli.options import with_options
from arcuate.cli.saved import Several
from arcuate.cli.showing import show_and_save
from arcuate.errors import InputError, flag
from arcuate.options import options_of, picked, without
from arcuate.progress import tell
from arcuate.results.saving import check_out, save
from arcuate.study.loading import load

COUNT = 10


@with_options_of(TRAIN_ENCODER)
def train(kind: Literal["encoder", "decoder"] = "encoder", *, out: Path, **given: Any) -> None:
    """Fit an encoder or a decoder to all the data, and save it.

    Parameters
    ----------
    kind
        An encoder predicts responses from texts, and a decoder reads texts from responses.
    out
        The folder for the model, which "arcuate predict" takes.
    """
    from arcuate.study.commands import run_command

    fitted = run_command(TRAIN_ENCODER if kind == "encoder" else TRAIN_DECODER, given, out)
    save(fitted, out)
    print(fitted, f'The {kind} is in {out}. Use it with "arcuate predict {out}".', sep="\n\n")


def _check_used(given: dict[str, Any], used: list[str], job: str) -> None:
    readers: list[Any] = [read_brain] if "brain" in given else []
    readers += [read_stimuli, read_words] if {"stimuli", "words", "brain"} & set(given) else []
    used = [*used, *options_of(Running), *(name for reader in readers for name in options_of(reader))]
    if idle := [name for name in given if name not in used]:
        raise InputError(f"{flag(idle[0])} has no use in {job}. Leave it out.")


def _read(given: dict[str, Any]) -> tuple[Any, Any, list[str]]:
    """The texts or their features, the responses, and the account of them."""
    from arcuate.data.account import stimuli_account
    from arcuate.data.matching import align
    from arcuate.data.selection import select_rows

    # Files without labels meet all the stimuli, before any are chosen.
    stimuli, brain = read_texts(without(given, ["where"])), None
    if "brain" in given:
        reading = picked(read_brain, given if stimuli is None else without(given, ["text", "id"]))
        brain = read_brain(given["brain"], stimuli, **reading)
        stimuli = brain.stimuli if stimuli is None else stimuli
    texts: Any = read_features(given["features"], stimuli) if "features" in given else None
    if "where" in given:
        if stimuli is None:
            raise InputError("--where needs --stimuli.")
        stimuli = select_rows(stimuli, given["where"])
        texts = None if texts is None else align(texts, stimuli, name=str(given["features"]))
    account = [
        *([] if stimuli is None else stimuli_account(stimuli)),
        *(brain.attrs.get("account", []) if brain else []),
    ]
    tell(account)
    return stimuli if texts is None else texts, brain, account


def _use(fitted: Fitted, given: dict[str, Any], is_transfer: bool) -> PredictionResult | TransferResult:
    from arcuate.analyses.brain.fitted.predicting import decoded_responses, encoded_texts

    texts, running = ["stimuli", "words", "features"], picked(Running, given)
    options = {name: given.get(name) for name in ("corpus", "length", "region", "participant", "candidates")}
    options |= {"by": given.get("by", "voxel"), "count": given.get("count", COUNT)}
    if is_transfer:
        _check_used(given, [*texts, "brain", "participant", "groups"], "scoring a model on other responses")
        features, brain, _ = _read(given)
        scoring = {name: given[name] for name in ("participant", "groups", "missing") if name in given}
        return fitted.transfer(brain, features, **scoring, **running)
    if isinstance(fitted, Decoder):
        if "brain" not in given:
            raise InputError("A decoder needs responses. Give them with --brain.")
        used = [
            "stimuli",
            "words",
            "brain",
            "participant",
            *(["candidates", "count"] if "candidates" in given else []),
        ]
        _check_used(given, used, "decoding responses")
        if "where" in given:
            raise InputError(
                "--where has no use in decoding responses, which decodes them all. Leave it out."
            )
        _, brain, account = _read(given)
        return decoded_responses(fitted, brain, given.get("candidates"), options, Running(**running), account)
    assert isinstance(fitted, Encoder)
    if not {*texts, "corpus"} & set(given):
        raise InputError("An encoder needs texts. Give --stimuli, --words, --features or --corpus.")
    listing = [] if fitted.recipe.rows == "samples" else ["region", "participant", "count"]
    _check_used(
        given, [*(["corpus", "length"] if "corpus" in given else [*texts, "by"]), *listing], "this prediction"
    )
    features, _, account = _read(given)
    return encoded_texts(fitted, features, options, Running(**running), account)


@with_options({"Words": read_words, "Stimuli": read_stimuli, "Responses": read_brain, "Model": Running})
def predict(
    fitted: Path,
    *,
    stimuli: str | None = None,
    words: str | None = None,
    features: Path | None = None,
    corpus: Several = None,
    brain: str | None = None,
    candidates: Path | None = None,
    by: Literal["voxel", "region"] | None = None,
    region: Several = None,
    participant: str | None = None,
    count: int | None = None,
    length: Annotated[tuple[int, int] | None, Parameter(negative=())] = None,
    groups: str | None = None,
    out: Path | None = None,
    **given: Any,
) -> None:
    """Use a fitted model on new texts or responses.

    An encoder predicts the responses to texts, and a decoder ranks candidates for responses. Given responses with
    their texts, either is scored on them.

    Parameters
    ----------
    fitted
        The folder that "arcuate train" wrote.
    stimuli, words, features
        New texts, running text, or their saved features.
    corpus
        Books or other running text, whose sentences are searched for the highest and lowest predictions.
    brain
        New responses of the same participants.
    candidates
        For a decoder, the texts to rank for each response, or their features.
    by
        With "region", only the regions' means are kept, and not each voxel's predictions.
    region
        The regions for which to list the highest and lowest predictions. By default all.
    participant
        Whose model to use: for those lists, in place of everyone's mean, or for responses that have another name.
    count
        How many texts to list for each region, or candidates for each response. By default 10.
    length
        The fewest and the most words of a corpus's sentences. By default 4 and 40.
    groups
        In scoring, the column whose stimuli belong together, as in encode.
    out
        Another folder, for the tables, the predictions and the report.
    """
    named = {"stimuli": stimuli, "words": words, "features": features, "corpus": corpus, "brain": brain}
    named |= {"candidates": candidates}
    paths = [fitted, *named.values()]
    choices = {
        "by": by,
        "region": region,
        "participant": participant,
        "count": count,
        "length": length,
        "groups": groups,
    }
    given |= {name: value for name, value in [*named.items(), *choices.items()] if value is not None}
    if not isinstance(model := load(fitted), Fitted):
        raise InputError(f'{fitted} holds no fitted model. Give the --out of "arcuate train".')
    has_texts = bool({"stimuli", "words", "features"} & set(given))
    is_transfer = "brain" in given and (not model.decodes or (has_texts and candidates is None))
    check_out(out, *(("transfer", TransferResult) if is_transfer else ("predict", PredictionResult)), *paths)
    show_and_save(_use(model, given, is_transfer), out)
