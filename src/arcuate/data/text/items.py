"""Minimal-pair items: the built-in sets."""

import tomllib
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

import pandas as pd

BUILT_IN = ("roles-1", "roles-2")
CREDIT = "The built-in items are model-written, and have not been normed with human raters."
ACTIVE_PASSIVE, DATIVE = "active/passive", "dative"

# Experiment 2 crosses what is edited with whether the meaning survives. Other conditions lie outside that.
FACTORS = {
    "synonym": ("word", "same"),
    "non_synonym": ("word", "different"),
    "alternation": ("syntax", "same"),
    "alternation_role_swap": ("syntax", "different"),
}

# An item's construction, and its phrase in each condition.
Item = tuple[str, dict[str, str]]


def read_lexicon() -> dict[str, Any]:
    return tomllib.loads(files("arcuate.data.text").joinpath("lexicon.toml").read_text(encoding="utf-8"))


def built_in_items(name: str) -> pd.DataFrame:
    """Items in the designs of Guo, Sneffjella & Blank's two experiments, a row for each sentence."""
    build = dict(zip(BUILT_IN, (_experiment_1, _experiment_2), strict=True))[name]
    rows = []
    for number, (construction, phrases) in enumerate(build(read_lexicon()), start=1):
        item = f"item{number:03}"
        for condition, phrase in phrases.items():
            row = {"stimulus": f"{item}-{condition}", "item": item, "condition": condition}
            row |= {"text": f"{phrase[0].upper()}{phrase[1:]}.", "construction": construction}
            if build is _experiment_2:
                row["change"], row["meaning"] = FACTORS.get(condition, ("", ""))
            rows.append(row)
    return pd.DataFrame(rows)


def is_built_in(texts: Iterable[str]) -> bool:
    """Whether all these sentences come from the built-in items, whose origin a report must then state."""
    return set(texts) <= {text for name in BUILT_IN for text in built_in_items(name).text}


def _passive(agent: str, verb: str, patient: str, lexicon: dict[str, Any]) -> str:
    return f"{patient} was {lexicon['participles'].get(verb, verb)} by {agent}"


def _experiment_1(lexicon: dict[str, Any]) -> Iterator[Item]:
    for first, verb, second in lexicon["transitive"]:
        agent, patient = f"the {first}", f"the {second}"
        other_agent, other_patient = (f"the {lexicon['noun_synonyms'][noun]}" for noun in (first, second))
        other_verb = lexicon["verb_synonyms"][verb]
        phrases = {
            "base": f"{agent} {verb} {patient}",
            "synonyms": f"{other_agent} {other_verb} {other_patient}",
            "passive": _passive(agent, verb, patient, lexicon),
            "role_swap": f"{patient} {verb} {agent}",
            "passive_role_swap": _passive(patient, verb, agent, lexicon),
            "all_different": _passive(other_patient, other_verb, other_agent, lexicon),
        }
        yield ACTIVE_PASSIVE, phrases


def _experiment_2(lexicon: dict[str, Any]) -> Iterator[Item]:
    def plain(agent: str, verb: str, other: str, *theme: str) -> str:
        return " ".join([agent, verb, other, *theme])

    def alternated(agent: str, verb: str, other: str, *theme: str) -> str:
        return f"{agent} {verb} {theme[0]} to {other}" if theme else _passive(agent, verb, other, lexicon)

    for construction, events in [(ACTIVE_PASSIVE, lexicon["active_passive"]), (DATIVE, lexicon["dative"])]:
        synonyms = [f"the {lexicon['noun_synonyms'][event[2]]}" for event in events]
        for at, (name, verb, noun, *theme) in enumerate(events):
            person, unrelated = f"the {noun}", synonyms[(at + 1) % len(events)]
            phrases = {
                "base": plain(name, verb, person, *theme),
                "synonym": plain(name, verb, synonyms[at], *theme),
                "non_synonym": plain(name, verb, unrelated, *theme),
                "alternation": alternated(name, verb, person, *theme),
                "alternation_role_swap": alternated(person, verb, name, *theme),
                "role_swap": plain(person, verb, name, *theme),
                "all_different": alternated(unrelated, verb, name, *theme),
            }
            yield construction, phrases
