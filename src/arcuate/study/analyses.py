"""The analyses that are one task each."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from arcuate.analyses.brain.encode import EncodeResult, check_encode, encode
from arcuate.analyses.brain.rsa import RsaResult, check_rsa, rsa
from arcuate.analyses.pairs import PairsResult, check_pairs, compare_pairs, unused_by_pairs
from arcuate.analyses.pairs.controls import control_kinds, transformers_among
from arcuate.analyses.probe import ProbeResult, live_probe, probe, treebanks_account, unused_by_static_probe
from arcuate.analyses.surprisal import SurprisalResult, surprisal
from arcuate.api.defaults import with_defaults
from arcuate.api.embedding import check_model
from arcuate.api.unused import refuse_unused, without_unused
from arcuate.data.account import stimuli_account
from arcuate.data.drafts import draft_in
from arcuate.errors import InputError
from arcuate.models.opening import open_model, resolve_layers
from arcuate.results.result import Result
from arcuate.study.cache.store import Cache
from arcuate.study.features import load_features
from arcuate.study.finetuning import Finetuning, write_weights
from arcuate.study.plan import Analysis, Plan, keyed, on_device
from arcuate.study.sources import checkpoint, split_contents
from arcuate.study.subjects import Subject


def _against_responses(
    plan: Plan, name: str, subject: Subject, function: Callable[..., Result], options: dict[str, Any]
) -> str:
    subject.check_names(options)
    _, controls, maker = subject.controls(plan, options)
    solver = options.get("device", "auto").replace("auto", "cpu")

    def work(cache: Cache) -> Result:
        brain = subject.responses and subject.responses.open(cache)
        return function(brain=brain, features=load_features(subject.entries, cache), **options)

    identity = [function.__name__, subject.identity, keyed(options, solver), controls]
    device = maker if solver == "cpu" else solver
    return plan.add_one(name, identity, work, needs=subject.needs, device=device)


def plan_encoding(plan: Plan, name: str, subject: Subject, given: Mapping[str, Any]) -> Analysis:
    options = with_defaults(encode, given)
    check_encode(subject.stimuli, **on_device(options, "cpu"))
    return subject.analysis(EncodeResult, _against_responses(plan, name, subject, encode, options), options)


def plan_rsa(plan: Plan, name: str, subject: Subject, given: Mapping[str, Any]) -> Analysis:
    options = with_defaults(rsa, given)
    check_rsa(subject.stimuli, with_brain=subject.responses is not None, **options)
    return subject.analysis(RsaResult, _against_responses(plan, name, subject, rsa, options), options)


def plan_pairs(plan: Plan, name: str, subject: Subject, given: Mapping[str, Any], file: object) -> Analysis:
    from arcuate.analyses.designs.design import naming_file

    options = with_defaults(compare_pairs, given)
    outlines = {entry.name: entry.outline.assign_attrs(entry.attrs) for entry in subject.entries}
    with naming_file(file):
        check_pairs(subject.stimuli, outlines, **options)
    followed = transformers_among(outlines, control_kinds(options["controls"]))
    weights = [checkpoint(plan, outlines[model].attrs["source"]).contents for model in followed]
    device = "cpu" if unused_by_pairs(options) else plan.device(options["device"])
    settled = without_unused(on_device(options, device), unused_by_pairs(options))
    key = plan.add_one(
        name,
        ["pairs", subject.identity, keyed(options, device), weights],
        lambda cache: compare_pairs(load_features(subject.entries, cache), **settled),
        needs=subject.needs,
        device=device,
    )
    return subject.analysis(PairsResult, key, options)


def _loaded(key: str, options: Mapping[str, Any], cache: Cache) -> Result:
    result = cache.load(key)
    result.provenance["options"] |= options
    return result


def plan_probe(
    plan: Plan,
    name: str,
    models: Sequence[str | Finetuning],
    train: str,
    test: str | None,
    given: Mapping[str, Any],
) -> Analysis:
    """A fine-tuning stands for its first run's final model. Saved probes name their models, so the key does too."""
    options = with_defaults(probe, given)
    tuned = {one.name: one.weights() for one in models if isinstance(one, Finetuning)}
    names = [one.name if isinstance(one, Finetuning) else one for one in models]
    found = [one.pretrained if isinstance(one, Finetuning) else checkpoint(plan, one) for one in models]
    if all_static := all(one.static for one in found):
        refuse_unused(probe, options, unused_by_static_probe(options))
    device = "cpu" if all_static else plan.device(options["device"])

    def work(store: Cache) -> ProbeResult:
        with draft_in(Path(tempfile.gettempdir())) as folder:
            places = {own: str(write_weights(store.load(key), folder / own)) for own, key in tuned.items()}
            result = probe([places.get(own, own) for own in names], train, test, **on_device(options, device))
        gone = {place: own for own, place in places.items()}
        for facts in result.provenance["inputs"]["models"].values():
            facts["source"] = gone.get(facts["source"], facts["source"])
        return replace(
            result, probes=[replace(one, source=gone.get(one.source, one.source)) for one in result.probes]
        )

    @cache
    def check() -> list[str]:
        if not models:
            raise InputError("Name a model to probe.")
        opened = [
            open_model(one.source, device="cpu", trust_remote_code=options["trust_remote_code"])
            for one in found
        ]
        for one in opened:
            resolve_layers(one, options["layers"])
        shared = {own: options[own] for own in ("layers", "max_train", "rank", "epochs", "seed")}
        return treebanks_account(live_probe(opened[0], train, test, **shared)[1])

    contents = [[one.contents, Path(one.source).absolute() if one.static else one.source] for one in found]
    treebanks = [train, test, split_contents(plan, train, test, "test")]
    identity = ["probe", names, tuned, contents, treebanks, keyed(options, device)]
    key = plan.add_one(
        name, identity, work, needs=list(tuned.values()), check=check, device=device, long=True
    )
    account = partial(plan.cache.remember, plan.key("account", key), check)
    return Analysis(ProbeResult, [key], partial(_loaded, key, options), account)


def plan_surprisal(
    plan: Plan, name: str, model: str, stimuli: pd.DataFrame, given: Mapping[str, Any]
) -> Analysis:
    options, found = with_defaults(surprisal, given), checkpoint(plan, model)
    device = "cpu" if found.static else plan.device(options["device"])

    def check() -> None:
        opened = open_model(model, device="cpu", trust_remote_code=options["trust_remote_code"])
        if not getattr(opened, "causal", False):
            surprisal(opened, stimuli)  # which refuses it
        check_model(opened, stimuli, context=options["context"])

    key = plan.add_one(
        name,
        ["surprisal", found.contents, stimuli, keyed(options, device)],
        lambda _: surprisal(model, stimuli, **on_device(options, device)),
        check=check,
        device=device,
    )

    def assemble(cache: Cache) -> Result:
        result = _loaded(key, options, cache)
        result.provenance["model"] |= {"name": found.name, "source": found.source}
        return result

    return Analysis(SurprisalResult, [key], assemble, partial(stimuli_account, stimuli))
