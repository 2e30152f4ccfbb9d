"""The few sentences that open a report of models against brains: which model is best, where, and against what."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from arcuate.analyses.brain.pages.folds import beyond_names
from arcuate.analyses.brain.pages.lags import lag_clause
from arcuate.analyses.brain.pages.standing import ABOVE, BELOW, standings
from arcuate.numerics.permutation import holm
from arcuate.results.phrases import interval, joined, label, number, p_clause, some_of
from arcuate.results.scores import Scores, control_name

Row = dict[Any, Any]


@dataclass(frozen=True)
class Wording:
    """An analysis's verb, as in "gpt2 {does} V1 best", and its headline metric, as in "{symbol} = 0.31".

    A `proviso`, such as " with length regressed out", follows the first claim.
    """

    does: str
    symbol: str
    proviso: str = ""


def answer(scores: Scores, wording: Wording) -> list[str]:
    """At most five sentences."""
    rows = scores.ranked.assign(standing=standings(scores, scores.ranked, together=len(scores.ranked) > 1))
    rows = rows[~scores.are_blank(rows)]
    if rows.empty:
        return ["Nothing could be scored, because the features or the responses do not vary."]
    above = rows[rows.standing == ABOVE]
    leader = rows.iloc[0].to_dict()
    if leader["standing"] != ABOVE:
        sentences = [
            _no_leader(scores, rows, wording),
            _unique(scores, leader),
            _fine_tuning(scores, leader),
            _best_control(scores, leader),
        ]
    else:
        sentences = [
            _leader(scores, leader, wording),
            _fine_tuning(scores, leader) or _rivals(scores, leader),
            _against_controls(_controls(scores, leader), _unique(scores, leader)),
            _ceiling(scores, leader),
            _elsewhere(scores, leader, above),
        ]
    return [sentence for sentence in sentences if sentence]


def _name(scores: Scores, row: Row) -> str:
    return scores.describe(row, without=["region", "layer"])


def _score(scores: Scores, row: Row) -> str:
    return number(row[scores.metrics[0].column], scores.metrics[0].decimals)


def _in_full(scores: Scores, row: Row, wording: Wording) -> str:
    """``r = 0.331, 95% interval [0.27, 0.39], layer 3``"""
    name = scores.metrics[0].column
    parts = [f"{wording.symbol} = {_score(scores, row)}"]
    if pd.notna(row[f"{name}_low"]):
        parts.append(f"95% interval {interval(row[f'{name}_low'], row[f'{name}_high'])}")
    if row[f"chance_{name}"]:
        parts.append(f"chance {number(row[f'chance_{name}'], 2)}")
    if pd.notna(row.get("layer")):
        is_last = scores.varies("layer") and not scores.has_chosen_layers
        parts.append(f"layer {label(row['layer'])}" + (", its last" if is_last else ""))
    return ", ".join([*parts, *_permutation_p(scores, row)])


def _permutation_p(scores: Scores, row: Row) -> list[str]:
    """A layer that was chosen has no p of its own, but the one that is corrected for all layers holds for it."""
    if "p" not in scores.summary:
        return []
    is_corrected = len(scores.ranked) > 1 or scores.has_chosen_layers or bool(scores.over_lags)
    p_values = scores.rows_like(scores.summary, row)["p_familywise" if is_corrected else "p"].dropna()
    return [f"{'corrected ' if is_corrected else ''}permutation {p_clause(p)}" for p in p_values.head(1)]


def _where(scores: Scores, row: Row) -> str:
    return str(row.get("region", "the simulated responses" if scores.simulated else "the responses"))


def _leader(scores: Scores, row: Row, wording: Wording) -> str:
    how = "best" if (~scores.are_blank(scores.ranked)).sum() > 1 else "above chance"
    when = f", {lag_clause(scores.over_lags, row)}" if scores.over_lags else ""
    return (
        f"{_name(scores, row)} {wording.does} {_where(scores, row)} {how}{wording.proviso} "
        f"({_in_full(scores, row, wording)}){when}."
    )


def _no_leader(scores: Scores, rows: pd.DataFrame, wording: Wording) -> str:
    """The highest score is not above chance, though a lower and surer one may be."""
    row, above = rows.iloc[0].to_dict(), rows[rows.standing == ABOVE].to_dict("records")
    name, scope = scores.metrics[0].column, (" at any lag" if scores.over_lags else "") + wording.proviso
    # The interval is not corrected, so it may leave chance out and seem to say otherwise.
    corrected = " after correction" if row[f"{name}_low"] > row[f"chance_{name}"] else ""
    who, score = scores.describe(row, without=["layer"]), _in_full(scores, row, wording)
    highest = f"{who}: {score}"
    if above:
        sure = above[0]
        return (
            f"{_name(scores, sure)} {wording.does} {_where(scores, sure)} above chance{wording.proviso} "
            f"({_in_full(scores, sure, wording)}). The highest score cannot be told from chance{corrected} ({highest})."
        )
    if len(rows) > 1:
        scope += " at its last step" if scores.varies("step") else ""
        text = f"No model is above chance{scope}{corrected}, so nothing is ranked (the highest is {highest})."
    else:
        text = f"{who} {row['standing']}{scope} ({score})."
    p_here = holm(rows.p_these_participants.to_numpy())[0]
    if (
        row["n_participants"] > 1
        and p_here < scores.alpha
        and row["standing"] != BELOW
        and row[name] > row[f"chance_{name}"]
    ):
        text += (
            f" In these {scores.participant}s alone it is above chance (corrected {p_clause(p_here)}), which says "
            "nothing of other people."
        )
    return text


def _leads(scores: Scores, leader: Row, *, control: bool) -> list[Row]:
    """The leader against the other models, or the controls: the closest first."""
    table = scores.tables.get("leads", pd.DataFrame())
    if table.empty:
        return []
    table = scores.rows_like(table[table.control == control], leader, without=["layer"])
    table = table[~table.reference.isin(scores.blank_models)]
    return table.dropna(subset="difference").sort_values("difference").to_dict("records")


def _other(scores: Scores, leader: Row, lead: Row) -> str:
    """``gpt2 (0.301)``"""
    without = ["region", "layer"]
    name = (
        control_name(lead["reference"]) if lead["control"] else scores.describe(lead, without, "reference_")
    )
    return f"{name} ({number(leader[scores.metrics[0].column] - lead['difference'])})"


def _split(scores: Scores, leads: list[Row]) -> tuple[list[Row], list[Row]]:
    """Those that the leader is clearly ahead of, and the rest."""
    clear = [lead["p_corrected"] < scores.alpha and lead["difference"] > 0 for lead in leads]
    return (
        [lead for lead, is_clear in zip(leads, clear, strict=True) if is_clear],
        [lead for lead, is_clear in zip(leads, clear, strict=True) if not is_clear],
    )


def _rivals(scores: Scores, leader: Row) -> str:
    behind, level = _split(scores, _leads(scores, leader, control=False))
    clauses = []
    if level:
        clauses.append(
            f"cannot be told apart from {some_of(_other(scores, leader, lead) for lead in level)}"
            + (" after correction" if len(scores.ranked) > 2 else "")
        )
    if behind:
        clauses.append(
            f"is ahead of {some_of(_other(scores, leader, lead) for lead in behind)} by "
            f"{number(behind[0]['difference'])}{' or more' if len(behind) > 1 else ''}"
            + (f" (corrected {p_clause(behind[0]['p_corrected'])})" if len(behind) == 1 else "")
        )
    return f"It {', but '.join(clauses)}." if clauses else ""


def _fine_tuning(scores: Scores, leader: Row) -> str:
    tasks = scores.tables["tasks"]
    if tasks.empty or "reference_step" not in tasks:
        return ""
    from_start = tasks.reference_step.eq(0).fillna(False) & tasks.model.isin(scores.summary.model)
    rows = scores.last(tasks[from_start & (tasks.metric == scores.metrics[0].column)], "layer")
    rows = scores.in_region(rows, leader.get("region"))
    if rows.empty:
        return ""
    clear = rows[rows.p_final < scores.alpha].sort_values("difference", key=abs, ascending=False)
    clauses = [
        f"{verb} it for "
        + some_of(
            f"{scores.describe(row, without=['region', 'layer', 'step'])} (by {number(abs(row['difference']))})"
            for row in moved.to_dict("records")
        )
        for verb, moved in [("raises", clear[clear.difference > 0]), ("lowers", clear[clear.difference < 0])]
        if len(moved)
    ]
    if len(clear) < len(rows):
        clauses.append(
            "makes no clear change" + (f" for the other {len(rows) - len(clear)}" if clauses else "")
        )
    cause = "fine-tuning" if scores.pretrained else "training"
    score = "last layer's score" if scores.varies("layer") else "score"
    return f"Against the {score} at step 0, {cause} {joined(clauses)} (corrected, at α = {scores.alpha})."


def _elsewhere(scores: Scores, leader: Row, above: pd.DataFrame) -> str:
    if len(scores.regions) < 2:
        return ""
    tops = above[above.region != leader["region"]].drop_duplicates("region")
    others = len(scores.regions) - 1
    if tops.empty:
        return "In no other region is a score above chance."
    count = f"{'all' if len(tops) == others else f'{len(tops)} of the'} {others} other regions"
    count = count.replace("all 2 ", "both ") if others > 1 else "the other region"
    if len(scores.ranked) == len(scores.regions):
        following = some_of(f"{row['region']} ({_score(scores, row)})" for row in tops.to_dict("records"))
        return f"The model is above chance in {count} too: {following}."
    wins = pd.Series([_name(scores, row) for row in tops.to_dict("records")]).value_counts()
    winners = some_of(name + (f" in {times}" if len(wins) > 1 else "") for name, times in wins.items())
    return f"Some model is above chance in {count} too ({some_of(tops.region)}), led by {winners}."


def _best_control(scores: Scores, leader: Row) -> str:
    """Where no model is above chance, a control still may be."""
    if scores.controls.empty:
        return ""
    controls = scores.in_region(scores.controls, leader.get("region"))
    controls = controls[standings(scores, controls, together=True) == ABOVE]
    names = [f"{row['model']} ({_score(scores, row)})" for row in controls.to_dict("records")]
    return (
        f"Of the controls, {some_of(names)} {'is' if len(names) == 1 else 'are'} above chance."
        if names
        else ""
    )


def _against_controls(lead: str, unique: str) -> str:
    """Both as one sentence."""
    if not (lead and unique):
        return lead or unique
    if not unique.startswith("It "):
        return f"{lead.removesuffix('.')}; {unique}"
    agree = lead.startswith("It is ahead") == unique.startswith("It explains")
    return f"{lead.removesuffix('.')}, {'and' if agree else 'but'} it{unique.removeprefix('It')}"


def _controls(scores: Scores, leader: Row) -> str:
    if len(remainders := scores.tables.get("beyond_controls", ())):
        # Accuracies for different targets cannot be compared, so a decoder is judged by what the controls leave.
        remainders = remainders.assign(standing=standings(scores, remainders, together=len(remainders) > 1))
        row = scores.rows_like(remainders, leader, without=["layer"]).iloc[0].to_dict()
        return (
            f"With the controls ({some_of(scores.controls.model.unique())}) regressed out, "
            f"{'its last layer' if scores.varies('layer') else 'it'} is "
            f"{'still' if row['standing'] == ABOVE else 'not clearly'} decoded ({_score(scores, row)})."
        )
    behind, level = _split(scores, _leads(scores, leader, control=True))
    if level:
        better = [lead for lead in level if lead["difference"] < 0 and lead["p_corrected"] < scores.alpha]
        named = better or level
        names = f"control{'s' if len(named) > 1 else ''} {some_of(_other(scores, leader, lead) for lead in named)}"
        if better:
            return f"It is clearly behind the {names}."
        is_lower = all(lead["difference"] <= 0 for lead in level)
        return f"It {'does no better than' if is_lower else 'is not clearly ahead of'} the {names}."
    if behind:
        which = "the control" if len(behind) == 1 else "every control, of which the best is"
        return f"It is ahead of {which} {_other(scores, leader, behind[0])}."
    return ""


def _unique(scores: Scores, leader: Row) -> str:
    """Of the leader, or of the next model where the leader is what the others must go beyond."""
    if "unique_r2" not in leader:
        return ""
    rows = scores.ranked.assign(p_unique=holm(scores.ranked.p_unique.to_numpy()))
    rows = scores.in_region(rows, leader.get("region")).dropna(subset="unique_r2")
    if rows.empty:
        return ""
    row = rows.iloc[0].to_dict()
    who, p = "It" if _name(scores, row) == _name(scores, leader) else _name(scores, row), row["p_unique"]
    is_clear = row["unique_r2"] > 0 and p < scores.alpha
    ends = interval(row["unique_r2_low"], row["unique_r2_high"])
    test = f", corrected {p_clause(p)}" if len(scores.ranked) > 1 and pd.notna(p) else ""
    return (
        f"{who} {'explains' if is_clear else 'was not shown to explain'} variance beyond {beyond_names(scores)} "
        f"(unique R² = {number(row['unique_r2'])}, 95% interval {ends}{test})."
    )


def _ceiling(scores: Scores, leader: Row) -> str:
    people = scores.in_region(scores.tables["participants"], leader.get("region"))
    if pd.notna(leader.get("ceiling")):
        share = leader["r"] / leader["ceiling"]
        return f"Its correlation is {share:.0%} of the noise ceiling ({number(leader['ceiling'], 2)})."
    if "agreement" in people and people.agreement.notna().any():
        if not people.agreement.mean() > 0:
            return (
                f"The {scores.participant}s do not agree with each other ({number(people.agreement.mean())})."
            )
        return (
            f"The {scores.participant}s agree with each other at {number(people.agreement.mean())}, which a perfect "
            "model would at least reach."
        )
    return "These data give no noise ceiling." if "ceiling" in people else ""
