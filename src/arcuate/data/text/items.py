"""Minimal-pair items: the built-in sets."""

import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd

#: Each set's experiment and lexicon. Users' results rest on these names, so a set never changes.
BUILT_IN = {
    "roles-1": (1, "lexicon.toml"),
    "roles-2": (2, "lexicon.toml"),
    "roles-1-v2": (1, "lexicon_v2.toml"),
    "roles-2-v2": (2, "lexicon_v2.toml"),
    "roles-3": (3, "lexicon_plausible.toml"),
}
CREDIT = "The built-in items are model-written, and have not been normed with human raters."
ACTIVE_PASSIVE, DATIVE = "active/passive", "dative"

# Experiment 2 crosses what is edited with whether the meaning survives. Other conditions lie outside that.
FACTORS = {
    "synonym": ("word", "same"),
    "non_synonym": ("word", "different"),
    "alternation": ("syntax", "same"),
    "alternation_role_swap": ("syntax", "different"),
}
# A model that prefers one order of the nouns is right in one voice, and wrong in the other.
PREFERENCES = {"formula_1": "%base% < %role_swap%", "formula_2": "%passive% < %passive_role_swap%"}


@dataclass(frozen=True)
class Clause:
    """With a `theme` it is a dative, and `patient` is the recipient.

    An `alternated` clause is the passive, or the dative with "to".
    """

    agent: str
    verb: str
    patient: str
    theme: str = ""
    alternated: bool = False

    def swapped(self) -> "Clause":
        return replace(self, agent=self.patient, patient=self.agent)

    def alternation(self) -> "Clause":
        return replace(self, alternated=True)

    def written_verb(self, participles: dict[str, str]) -> str:
        return participles.get(self.verb, self.verb) if self.alternated and not self.theme else self.verb

    def sentence(self, participles: dict[str, str]) -> str:
        agent, patient = (noun if noun.istitle() else f"the {noun}" for noun in (self.agent, self.patient))
        verb = self.written_verb(participles)
        if not self.alternated:
            phrase = f"{agent} {verb} {patient} {self.theme}".rstrip()
        elif self.theme:
            phrase = f"{agent} {verb} {self.theme} to {patient}"
        else:
            phrase = f"{patient} was {verb} by {agent}"
        return f"{phrase[0].upper()}{phrase[1:]}."


def read_lexicon(name: str = "roles-1") -> dict[str, Any]:
    """The words and events of a built-in set."""
    return tomllib.loads(files("arcuate.data.text").joinpath(BUILT_IN[name][1]).read_text(encoding="utf-8"))


def built_in_items(name: str) -> pd.DataFrame:
    """A row for each sentence. Sets whose lexicon marks its verbs also say who does what in each sentence."""
    experiment, lexicon = BUILT_IN[name][0], read_lexicon(name)
    participles, rows = lexicon["participles"], []
    design = {1: _experiment_1, 2: _experiment_2, 3: _plausible_one_way}[experiment]
    for number, clauses in enumerate(design(lexicon), start=1):
        item = f"item{number:03}"
        for condition, clause in clauses.items():
            row: dict[str, Any] = {"stimulus": f"{item}-{condition}", "item": item, "condition": condition}
            row["text"] = clause.sentence(participles)
            row["construction"] = DATIVE if clause.theme else ACTIVE_PASSIVE
            if experiment == 2:
                row["change"], row["meaning"] = FACTORS.get(condition, ("", ""))
            if "without_agent" in lexicon or experiment == 3:
                row |= {
                    "agent": clause.agent,
                    "verb": clause.written_verb(participles),
                    "patient": clause.patient,
                }
            if experiment == 3:
                row |= {
                    "voice": "passive" if clause.alternated else "active",
                    "event": "plausible" if clause.agent == clauses["base"].agent else "swapped",
                    "swap": "impossible" if number <= len(lexicon["impossible"]) else "unlikely",
                    **PREFERENCES,
                }
            if "without_agent" in lexicon:
                row["agentive"] = clauses["base"].verb not in lexicon["without_agent"]
            rows.append(row)
    return pd.DataFrame(rows)


def is_built_in(texts: Iterable[str]) -> bool:
    """Whether all these sentences come from the built-in items, whose origin a report must then state."""
    return set(texts) <= _all_texts()


@cache
def _all_texts() -> frozenset[str]:
    return frozenset(text for name in BUILT_IN for text in built_in_items(name).text)


def _experiment_1(lexicon: dict[str, Any]) -> Iterator[dict[str, Clause]]:
    nouns, verbs = lexicon["noun_synonyms"], lexicon["verb_synonyms"]
    for agent, verb, patient in lexicon["transitive"]:
        base, synonyms = Clause(agent, verb, patient), Clause(nouns[agent], verbs[verb], nouns[patient])
        yield {
            "base": base,
            "synonyms": synonyms,
            "passive": base.alternation(),
            "role_swap": base.swapped(),
            "passive_role_swap": base.swapped().alternation(),
            "all_different": synonyms.swapped().alternation(),
        }


def _plausible_one_way(lexicon: dict[str, Any]) -> Iterator[dict[str, Clause]]:
    for event in [*lexicon["impossible"], *lexicon["unlikely"]]:
        base = Clause(*event)
        yield {
            "base": base,
            "role_swap": base.swapped(),
            "passive": base.alternation(),
            "passive_role_swap": base.swapped().alternation(),
        }


def _experiment_2(lexicon: dict[str, Any]) -> Iterator[dict[str, Clause]]:
    for construction in ("active_passive", "dative"):
        bases = [Clause(*event) for event in lexicon[construction]]
        synonyms = [lexicon["noun_synonyms"][base.patient] for base in bases]
        for base, synonym, unrelated in zip(bases, synonyms, [*synonyms[1:], synonyms[0]], strict=True):
            non_synonym = replace(base, patient=unrelated)
            yield {
                "base": base,
                "synonym": replace(base, patient=synonym),
                "non_synonym": non_synonym,
                "alternation": base.alternation(),
                "alternation_role_swap": base.swapped().alternation(),
                "role_swap": base.swapped(),
                "all_different": non_synonym.swapped().alternation(),
            }
