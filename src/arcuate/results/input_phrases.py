"""What reports say of the features and responses that went in."""

from typing import Any

import pandas as pd

from arcuate.data.text.regions import recorded_columns
from arcuate.errors import listed
from arcuate.results.phrases import counted, joined

SITES = {
    "attention": "the attention's output",
    "heads": "each head's output",
    "projected-heads": "each head's output after its projection",
    "mlp": "the MLP's activations",
}


def ablation_phrase(facts: Any) -> str:
    return f"with {facts['ablated']} replaced by the mean over the stimuli's tokens"


def models_method(provenance: Any, scores: pd.DataFrame) -> str:
    """A sentence of the methods on each model's layers and pooling."""
    parts = []
    for model, rows in scores.groupby("model", sort=False):
        facts = provenance["inputs"]["features"][model]
        details = [counted(facts["units"] // len(provenance.get("timing", {}).get("delays", [0])), "unit")]
        for name in ("layer", "pooling", "step"):
            if name in rows and len(values := rows[name].dropna().unique()):
                ends = (
                    joined(values)
                    if len(values) <= 4
                    else f"{values[0]} to {values[-1]} ({len(values)} in all)"
                )
                details.append(
                    f"{ends} pooling"
                    if name == "pooling"
                    else f"{name}{'s' if len(values) > 1 else ''} {ends}"
                )
        details += [
            f"{name} {facts[name]}" for name in ("context", "precision", "tokenizer") if facts.get(name)
        ]
        details += ["in its chat template"] if facts.get("chat_template") else []
        details += (
            ["after its start token, with no special token in a mean"] if facts.get("start_token") else []
        )
        details += [SITES[facts["site"]]] if "site" in facts else []
        details += [f"at the word or region in {listed(recorded_columns(facts))}"] if "at" in facts else []
        details += [ablation_phrase(facts)] if "ablated" in facts else []
        details += ["with later words in view"] if facts.get("lookahead") else []
        details += ["with each word's punctuation"] if facts.get("punctuation") else []
        parts.append(f"{model} ({'; '.join(details)})")
    return f"Features came from {joined(parts)}."


def input_notes(provenance: Any) -> list[str]:
    """What the readers and models said of the inputs."""
    brain, features = provenance["inputs"].get("brain", {}), provenance["inputs"]["features"]
    notes = (
        [f"The participants are simulated, so this says nothing about brains. {brain['simulated']}"]
        if "simulated" in brain
        else []
    )
    notes += [brain["note"]] if brain.get("note") else []
    return notes + [
        note if note.startswith(model) else f"{model}: {note}"
        for model, facts in features.items()
        if (note := facts.get("note"))
    ]
