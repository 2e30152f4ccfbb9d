"""The report of `surprisal`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from arcuate.results.page import Chart, Page, Section, Table
from arcuate.results.phrases import counted, number
from arcuate.results.style import PALETTE, new_figure, step_axis

SHOWN_ROWS = 8
MOST_POSITIONS = 60
SHOWN_CHARACTERS = 60


def surprisal_page(words: pd.DataFrame, sentences: pd.DataFrame, provenance: Mapping[str, Any]) -> Page:
    options, name = provenance["options"], provenance["model"]["name"]
    unit, start = options["unit"], provenance["start_token"]
    first_word = (
        f"A text's first word is conditioned on the start token, {start}."
        if start
        else "No start token was given, so a text's first word has no surprisal, and its first piece is not in the sum."
    )
    running, amount = "stimulus" not in sentences, provenance["context"]
    each, earlier = ("word", "words") if running else ("stimulus", "sentences")
    if options.get("chat_template"):
        first_word = (
            "Each text was read as a user's message, after the beginning of the model's chat template."
        )
    sections = []
    if "step" in words:
        means = words.surprisal.where(words.pieces > 0, 0).groupby(words.step).mean()
        chart = Chart(
            "steps", partial(draw_steps, means, unit), "The mean surprisal of a word at each checkpoint."
        )
        sections.append(Section("Over training", [chart]))
        words, sentences = (table[table.step == means.index[-1]] for table in (words, sentences))
        name = f"{name} at step {means.index[-1]:,}"
    context = {
        0: f"Each {each} was read alone.",
        "all": f"Each {each} was read after all of its passage so far.",
    }.get(amount, f"Each {each} was read after at most {amount} of its passage's {earlier}.")
    passages = ("sentence", "sentences") if "sentence" in sentences else ("story", "stories")
    shown = sentences.head(SHOWN_ROWS)
    texts = shown.text.where(
        shown.text.str.len() <= SHOWN_CHARACTERS, shown.text.str[: SHOWN_CHARACTERS - 1] + "…"
    )
    headline = pd.DataFrame(
        {"text": texts, f"surprisal ({unit})": shown.surprisal, "per word": shown.mean_surprisal}
    )
    caption = "Surprisal by position. The line is the mean, and the band holds the middle half of the words."
    scored = words.surprisal.where(words.pieces > 0, 0)
    return Page(
        title=f"Surprisal under {name}",
        findings=[
            f"The mean surprisal of a word is {number(scored.mean(), 2)} {unit}, over "
            f"{counted(scored.count(), 'word')} of "
            f"{counted(len(sentences), *(passages if running else ('stimulus', 'stimuli')))}. " + first_word
        ],
        notes=[provenance["note"]] if "note" in provenance else [],
        headline=Table(headline, f"The first {SHOWN_ROWS} stimuli." if len(sentences) > SHOWN_ROWS else ""),
        sections=[
            *sections,
            Section("Words", [Chart("positions", partial(draw_positions, words, unit), caption)]),
        ],
        methods=(
            f"Surprisal is minus the log probability under {name}, in {unit}, computed in {options['precision']}. A "
            "word is "
            + (
                "a row of the table"
                if running
                else "what lies between spaces (in a script without them, a character)"
            )
            + ", with its punctuation, and its surprisal is the sum over its pieces. "
            f"A stimulus's surprisal is the sum over all its pieces. {first_word} {context}"
        ),
    )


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
