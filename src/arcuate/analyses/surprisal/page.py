"""The report of `surprisal`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from arcuate.analyses.surprisal import preferences
from arcuate.analyses.surprisal.ablation import ablation_findings, comparison_sections, model_findings
from arcuate.analyses.surprisal.view import SurprisalView
from arcuate.data.text.items import CREDIT
from arcuate.results.input_phrases import ablation_phrase
from arcuate.results.page import MOST_FINDINGS, Chart, Page, Section, Table, Tables
from arcuate.results.phrases import counted, joined, number
from arcuate.results.style import PALETTE, new_figure, step_axis

SHOWN_ROWS = 8
MOST_POSITIONS = 60
SHOWN_CHARACTERS = 60


def surprisal_page(tables: Tables, provenance: Mapping[str, Any]) -> Page:
    view, facts = SurprisalView(tables, provenance), provenance["models"]
    notes = [
        fact["note"] if len(facts) == 1 else f"{model}: {fact['note']}"
        for model, fact in facts.items()
        if "note" in fact
    ]
    notes += filter(None, [provenance["untested"], CREDIT * provenance["built_in"]])
    compared, ablations = comparison_sections(view), ablation_findings(view)
    if provenance["suites"]:
        count = sum(suite["items"] for suite in provenance["suites"].values())
        title = f"Preferences among the versions of {counted(count, 'item')}"
        title += f', at "{view.options["at"]}"' if view.options["at"] else ""
        findings, headline = preferences.preference_findings(view), preferences.preference_headline(view)
        sections, notes = preferences.preference_sections(view), [*preferences.preference_notes(view), *notes]
        methods = f"{_method(view)} {preferences.preference_method(view)}"
    else:
        title, methods = (
            f"Surprisal under {joined(_at_last_step(view, model) for model in view.models)}",
            _method(view),
        )
        findings, headline = [_mean_finding(view, model) for model in view.models], _first_stimuli(view)
        sections = _word_sections(view)
    findings = [*ablations, *findings, *model_findings(view), *preferences.mean_findings(view)]
    return Page(
        title=title,
        findings=findings[:MOST_FINDINGS],
        details=findings[MOST_FINDINGS:],
        notes=notes,
        headline=headline,
        sections=[*compared, *sections] if ablations else [*sections, *compared],
        methods=methods,
    )


def _at_last_step(view: SurprisalView, model: str) -> str:
    steps = (
        view.of_model(view.tables["sentences"], model).step.dropna()
        if "step" in view.provenance["labels"]
        else []
    )
    return f"{model} at step {max(steps):,}" if len(steps) else model


def _scored(words: pd.DataFrame) -> pd.Series:
    return words.surprisal.where(words.pieces > 0, 0)


def _first_word(view: SurprisalView, facts: Mapping[str, Any]) -> str:
    if facts.get("masked"):
        return (
            "It is a pseudo-log-likelihood: each piece was masked in turn, with the later pieces of its word (Kauf "
            "and Ivanova 2023)."
        )
    if view.options["chat_template"]:
        return "Each text was read as a user's message, after the beginning of the model's chat template."
    if facts["start_token"]:
        return f"A text's first word is conditioned on the start token, {facts['start_token']}."
    return "No start token was given, so a text's first word has no surprisal, and its first piece is not in the sum."


def _mean_finding(view: SurprisalView, model: str) -> str:
    words, sentences = (
        view.final(view.of_model(view.tables[name], model)) for name in ("words", "sentences")
    )
    passages = ("sentence", "sentences") if "sentence" in sentences else ("story", "stories")
    scored, is_alone = _scored(words), len(view.provenance["models"]) == 1
    text = (
        f"The mean surprisal of a word is {number(scored.mean(), 2)} {view.unit}"
        f"{'' if is_alone else f' under {view.names[model]}'}, over {counted(scored.count(), 'word')} of "
        f"{counted(len(sentences), *(('stimulus', 'stimuli') if 'stimulus' in sentences else passages))}."
    )
    return f"{text} {_first_word(view, view.provenance['models'][model])}" if is_alone else text


def _first_stimuli(view: SurprisalView) -> Table:
    by_model = {model: view.final(view.of_model(view.tables["sentences"], model)) for model in view.models}
    first = by_model[view.models[0]]
    shown = first.head(SHOWN_ROWS).reset_index(drop=True)
    texts = shown.text.where(
        shown.text.str.len() <= SHOWN_CHARACTERS, shown.text.str[: SHOWN_CHARACTERS - 1] + "…"
    )
    if len(by_model) == 1:
        columns = {f"surprisal ({view.unit})": shown.surprisal, "per word": shown.mean_surprisal}
        columns |= {"region": shown.region_surprisal} if view.options["at"] else {}
    else:
        columns = {
            view.names[model]: rows.surprisal.head(SHOWN_ROWS).to_numpy() for model, rows in by_model.items()
        }
    caption = f"The first {SHOWN_ROWS} stimuli." if len(first) > SHOWN_ROWS else ""
    return Table(pd.DataFrame({"text": texts} | columns), caption)


def _word_sections(view: SurprisalView) -> list[Section]:
    words, sections = view.intact(view.of_model(view.tables["words"], view.models[0])), []
    whose = f" under {view.names[view.models[0]]}" if len(view.models) > 1 else ""
    if "step" in view.provenance["labels"] and len(means := _scored(words).groupby(words.step).mean()):
        caption = f"The mean surprisal of a word at each checkpoint{whose}."
        sections.append(
            Section("Over training", [Chart("steps", partial(draw_steps, means, view.unit), caption)])
        )
    caption = f"Surprisal by position{whose}. The line is the mean, and the band holds the middle half of the words."
    draw = partial(draw_positions, view.final(words), view.unit)
    return [*sections, Section("Words", [Chart("positions", draw, caption)])]


def _method(view: SurprisalView) -> str:
    options, models = view.options, view.provenance["models"]
    running, first = "stimulus" not in view.tables["sentences"], next(iter(models.values()))
    each, earlier = ("word", "words") if running else ("stimulus", "sentences")
    context = {
        0: f"Each {each} was read alone.",
        "all": f"Each {each} was read after all of its passage so far.",
    }.get(
        first["context"], f"Each {each} was read after at most {first['context']} of its passage's {earlier}."
    )
    word = (
        "a row of the table"
        if running
        else "what lies between spaces (in a script without them, a character)"
    )
    sentences = [
        f"Surprisal is minus the log probability under {joined(_at_last_step(view, model) for model in view.models)}, "
        f"in {view.unit}, computed in {options['precision']}. A word is {word}, with its punctuation, and its "
        "surprisal is the sum over its pieces. A stimulus's surprisal is the sum over all its pieces.",
        *(
            f"{f'{model}: ' if len(models) > 1 else ''}{_first_word(view, facts)}"
            for model, facts in models.items()
        ),
        context,
    ]
    if options["at"]:
        sentences.append(
            f'The critical region is the one named in "{options["at"]}", and has the sum of its pieces.'
        )
    if options["word_boundary"]:
        sentences.append(
            "The space between two words was counted towards the first (Oh and Schuler 2024; Pimentel and Meister "
            "2024)."
        )
    sentences += [
        f"{model} was run {ablation_phrase(facts)}." for model, facts in models.items() if "ablated" in facts
    ]
    return " ".join(sentences)


def draw_positions(words: pd.DataFrame, unit: str) -> Figure:
    # In a story, each position has a word or a few.
    step = 1 + words.position.max() // MOST_POSITIONS
    by_position = words.groupby(words.position // step * step).surprisal
    mean = by_position.mean()
    figure = new_figure(4.5, 3)
    axes = figure.subplots()
    axes.fill_between(
        mean.index, by_position.quantile(0.25), by_position.quantile(0.75), color=PALETTE[0], alpha=0.2, lw=0
    )
    axes.plot(mean, "o-", color=PALETTE[0], ms=3)
    axes.set(xlabel="Word's position", ylabel=f"Surprisal ({unit}; higher is less expected)", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def draw_steps(means: pd.Series, unit: str) -> Figure:
    figure = new_figure(4.5, 3)
    axes = figure.subplots()
    axes.plot(means, "o-", color=PALETTE[0], ms=3)
    axes.set(ylabel=f"Surprisal ({unit}; higher is less expected)")
    step_axis(axes, means.index)
    return figure
