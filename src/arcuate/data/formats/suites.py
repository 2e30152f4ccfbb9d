"""BLiMP's and SyntaxGym's files, as items with a row for each sentence and their predictions as columns."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from arcuate.data.formats.files import read_lines, suffix_of
from arcuate.data.formats.records import JSON, parse_json
from arcuate.data.limits import check_table_bytes
from arcuate.data.text.formulas import WHOLE, parse_prediction
from arcuate.errors import InputError, listed

BLIMP_COLUMNS = {"good": "sentence_good", "bad": "sentence_bad"}
# SyntaxGym's authors wrote for models that take punctuation as words.
_SPACE_BEFORE_MARK = re.compile(r" (?=[,.;:?!](?: |$))")


def is_blimp(table: pd.DataFrame) -> bool:
    return set(BLIMP_COLUMNS.values()) <= set(table.columns)


def blimp_items(pairs: pd.DataFrame, path: Path) -> pd.DataFrame:
    """`pairs` is a table of strings. Each paradigm is a suite."""
    pairs = pairs.reset_index(drop=True)
    suite = pairs.pop("UID") if "UID" in pairs else pd.Series(path.name.partition(".")[0], pairs.index)
    number = pairs.pop("pairID") if "pairID" in pairs else suite.groupby(suite).cumcount().astype(str)
    versions = [
        pd.DataFrame(
            {
                "text": pairs[column].str.strip(),
                "suite": suite,
                "item": suite + "." + number,
                "condition": name,
            }
        )
        for name, column in BLIMP_COLUMNS.items()
    ]
    items = pd.concat(versions).sort_index(kind="stable")
    items = items.join(pairs.drop(columns=[*BLIMP_COLUMNS.values(), *items], errors="ignore"))
    return _with_ids(items.assign(formula_1="%good% < %bad%"))


def _with_ids(items: pd.DataFrame) -> pd.DataFrame:
    items = items.set_axis(pd.Index(items.item + "." + items.condition, name="stimulus"))
    items.attrs = {"roles": {}}
    return items


def syntaxgym_suite(path: Path) -> dict[str, Any] | None:
    """The file's contents, if it is one JSON object with items that have regions."""
    if suffix_of(path) != ".json":
        return None
    check_table_bytes(path.stat().st_size, path)
    text = "".join(read_lines(path))
    if not (text.lstrip().startswith("{") and '"region_number"' in text and '"items"' in text):
        return None
    return dict(parse_json(text, path))


def syntaxgym_items(suite: dict[str, Any], path: Path) -> pd.DataFrame:
    try:
        meta = suite.get("meta", {})
        name, metric = str(meta.get("name") or path.name.partition(".")[0]), meta.get("metric", "sum")
        rows = [
            _sentence(condition["regions"])
            | {"suite": name, "item": f"{name}.{item['item_number']}"}
            | {"condition": str(condition["condition_name"]).strip()}
            for item in suite["items"]
            for condition in item["conditions"]
        ]
        formulas = [_formula(prediction) for prediction in suite.get("predictions", [])]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        cause = f"a part lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{path} is not a whole SyntaxGym suite: {cause}. Compare it with the format."
        ) from None
    if not rows:
        raise InputError(f"{path} has no items.")
    if str(metric).strip(" []'").lower() not in ("sum", "all"):
        raise InputError(
            f'{path} asks for the metric "{metric}", and arcuate sums the surprisal of a region. If that will do, '
            'set its metric to "sum".'
        )
    items = pd.DataFrame(rows).fillna("")
    for formula in formulas:
        for term in parse_prediction(formula, f"In {path}, the prediction").terms():
            if term.condition not in set(items.condition):
                known = listed(items.condition.unique())
                raise InputError(
                    f'A prediction in {path} names "{term.condition}". The conditions are {known}.'
                )
            if term.region not in (None, WHOLE) and f"region_{term.region}" not in items:
                raise InputError(f"A prediction in {path} names region {term.region}, which no item has.")
    leading = ["text", "suite", "item", "condition"]
    items = items[[*leading, *items.columns.drop(leading)]]
    return _with_ids(items.assign(**{f"formula_{n}": formula for n, formula in enumerate(formulas, 1)}))


def _sentence(regions: list[dict[str, Any]]) -> dict[str, str]:
    def spelt(words: str) -> str:
        return _SPACE_BEFORE_MARK.sub("", " ".join(words.split()))

    ordered = sorted(regions, key=lambda region: int(region["region_number"]))
    parts = {f"region_{int(region['region_number'])}": spelt(region["content"] or "") for region in ordered}
    if len(parts) < len(regions):
        raise ValueError("a sentence has two regions of one number")
    return {"text": spelt(" ".join(parts.values())), **parts}


def _formula(prediction: Any) -> str:
    """Early suites name a relation between two conditions in one region."""
    if isinstance(prediction, str) or "formula" in prediction:
        return str(prediction if isinstance(prediction, str) else prediction["formula"])
    sign = {"lessthan": "<", "greaterthan": ">", "equals": "="}[prediction["relation"]]
    left, right = (f"({prediction['region_number']};%{prediction[f'{side}_operand']}%)" for side in "lr")
    return f"{left} {sign} {right}"


def suite_files(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.glob("[!.]*") if suffix_of(path) in JSON)
    if not files:
        raise InputError(
            f"{folder} is a folder, and holds no suite of BLiMP or SyntaxGym. Name a file in it."
        )
    return files
