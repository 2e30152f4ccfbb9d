"""Minimal pairs, from features to their summary."""

from collections.abc import Iterator

from arcuate.analyses.designs.design import naming_file
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.model_controls import ControlRecipe, make_controls
from arcuate.analyses.pairs.comparisons import against_controls, against_reference
from arcuate.analyses.pairs.items import Items, arrange_items
from arcuate.analyses.pairs.options import PairsOptions
from arcuate.analyses.pairs.tables import compare_versions, token_counts
from arcuate.analyses.references import conditions
from arcuate.analyses.steps import Cell, Summary
from arcuate.data.text.items import is_built_in


def _items(inputs: Inputs, options: PairsOptions) -> Items:
    with naming_file(inputs.stimuli.attrs.get("source")):
        items = arrange_items(inputs.stimuli, options)
        if any(
            "last" in array["pooling"].values
            for array in inputs.outlines.values()
            if "pooling" in array.coords and "at" not in array.attrs
        ):
            items.endings.check_last_tokens()
    return items


def check(inputs: Inputs, options: PairsOptions) -> list[str]:
    conditions(options.reference, list(inputs.outlines))
    options.followed_models(inputs)
    inputs.once(_items, options)
    return []


def fit(inputs: Inputs, options: PairsOptions) -> Iterator[tuple[Cell, Summary]]:
    representations, items = inputs.features(), inputs.once(_items, options)
    tokens = token_counts(representations, required=options.equal_length)
    facts = representations.facts()
    matchups = {"comparisons": against_reference(representations.labels, options.reference)}
    followed = options.followed_models(inputs)
    trusted = followed if options.trust_remote_code else inputs.trusted
    recipe = ControlRecipe(
        kinds=options.control_kinds, seed=options.seed, device=options.device, trusted=trusted
    )
    made, control_names = make_controls(representations, followed, recipe)
    for model in set(tokens) & set(control_names):
        tokens |= dict.fromkeys(control_names[model].values(), tokens[model])
    representations = representations.extended(made)
    matchups["control_comparisons"] = against_controls(representations.labels, control_names)
    by_units = compare_versions(representations, items, tokens, matchups, options.bound, options)
    main = by_units.pop("standardized" if options.standardize else "raw")
    described = {
        "inputs": facts,
        "labels": [name for name in representations.labels if name != "control"],
        "controls": control_names,
        "items": items.facts() | {"built_in": is_built_in(items.texts.ravel())},
    }
    yield Cell(), Summary(main.by_name() | {"other_units": by_units.popitem()[1]}, described)
