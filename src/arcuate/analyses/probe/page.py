"""The report of a structural probe."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from arcuate.analyses.probe.charts import AXES, draw_layers, draw_models, draw_recall
from arcuate.analyses.probe.page_parses import parse_chart, representation_names
from arcuate.results.page import MOST_FINDINGS, Chart, Page, Section, Table, Tables
from arcuate.results.phrases import counted, interval, joined, number

EXAMPLE_WORDS = (8, 14)
REASONS = {
    "one_word": "of one word",
    "too_long": "too long for the model",
    "in_test": "whose text is in the test set",
}


def _rows_of(table: pd.DataFrame, representations: pd.DataFrame) -> pd.DataFrame:
    """The table's rows for these models and layers, in their order."""
    return representations[["model", "layer"]].drop_duplicates().merge(table)


def _headline(tables: Tables, models: list[str]) -> Table:
    rows = pd.concat([tables["baselines"], tables["scores"]]).drop_duplicates(["model", "layer"])
    order = rows.model.map({model: at for at, model in enumerate(models)})
    rows = rows.assign(order=order).sort_values(["order", "layer"]).reset_index(drop=True)
    columns = {"Representation": representation_names(rows, models)}
    for metric, name in [("uuas", "UUAS"), ("spearman", "Spearman")]:
        ends = zip(rows[f"{metric}_low"], rows[f"{metric}_high"], strict=True)
        columns |= {name: rows[metric], f"{name}, 95%": pd.Series([interval(*pair) for pair in ends])}
    caption = (
        "UUAS is the share of the treebank's edges that the probe finds, and Spearman is how well it orders "
        "the distances between words. Layer 0 is the embeddings, and the chain links each word to the next."
    )
    return Table(pd.DataFrame(columns), caption)


def _findings(tables: Tables, models: list[str]) -> list[str]:
    """A sentence for each model, with the best first."""
    scores = tables["scores"].assign(name=representation_names(tables["scores"], models))
    findings = []
    for model in scores[scores.chosen].sort_values("uuas", ascending=False, kind="stable").model:
        layers = scores[scores.model == model]
        row, peak = layers[layers.chosen].iloc[0], layers.loc[layers.uuas.idxmax()]
        why = " (the layer with the lowest training loss)" if len(layers) > 1 else ""
        text = (
            f"{row['name']}{why}: UUAS {number(row.uuas)}, 95% CI {interval(row.uuas_low, row.uuas_high)}, "
        )
        text += f"against {number(row.chain_uuas)} for the next-word chain"
        if pd.notna(row.layer) and row.layer > 0:
            text += f" and {number(row.embedding_uuas)} for the embedding layer"
        if peak.uuas > row.uuas:
            text += f"; on the test sentences, layer {peak.layer} scored highest ({number(peak.uuas)})"
        if row.uuas <= row.chain_uuas:
            text += "; that is no better than linking each word to the next"
        findings.append(f"{text}.")
    return findings


def treebank_notes(inputs: Mapping[str, Any]) -> list[str]:
    """Which sentences were held out and left out."""
    notes = []
    if inputs["held_out"]:
        notes.append(
            "There was no separate test set, so a random fifth of the texts was held out of training."
        )
    for role, name in [("train", "training"), ("test", "test")]:
        counts = inputs[role]["left_out"] | ({"in_test": 0} if inputs["held_out"] else {})
        if parts := [f"{count:,} {REASONS[reason]}" for reason, count in counts.items() if count]:
            notes.append(f"Left out of the {name} sentences: {joined(parts)}.")
    return notes + [
        f"{model} reads about {share:.2%} of the training sentences' tokens as unknown."
        for model, share in inputs.get("unknown_shares", {}).items()
    ]


def probe_method(inputs: Mapping[str, Any], rank: int = 30, epochs: int = 10) -> str:
    train, test = inputs["train"], inputs["test"]
    cited = f" ({train['citation']})" if "citation" in train else ""
    return (
        f"A structural probe (Hewitt and Manning, 2019) of rank {rank} was trained for each layer on "
        f"{counted(train['sentences'], 'sentence')} of {train['source']}{cited}, for {counted(epochs, 'epoch')} of "
        "Adam with a rate falling to 0. A word was the mean of its pieces, and units were standardised over the "
        "training words. The loss was the absolute difference between squared distances and tree distances, over "
        f"the sentence's length squared. It was scored once, on {counted(test['sentences'], 'sentence')} of "
        f"{test['source']}. UUAS is the share of edges common to the minimum spanning trees of predicted and of "
        "tree distances, without punctuation. Distance Spearman was taken for each word, and averaged within "
        "each sentence length and then over lengths 5 to 50. Intervals are percentiles of 1,000 resamples of the "
        "test sentences, and do not cover the choice of training sentences."
    )


def _example(tables: Tables, models: list[str], asked: str | None) -> Chart:
    """The first two models' chosen layers, or one model's above its embedding layer."""
    scores, words = tables["scores"], tables["words"]
    chosen = scores[scores.chosen]
    shown = pd.concat([chosen, tables["baselines"][1:]]).drop_duplicates(["model", "layer"]).head(2)
    arcs = _rows_of(tables["parses"], shown)
    if asked is None:
        lengths = words.groupby("sentence").size()
        shares = [
            _rows_of(arcs, shown[at : at + 1]).groupby("sentence").correct.mean() for at in range(len(shown))
        ]
        atypical = sum((share - overall).abs() for share, overall in zip(shares, shown.uuas, strict=True))
        sentence = (atypical + 10 * ~lengths.between(*EXAMPLE_WORDS)).idxmin()
    else:
        sentence = asked
    why = ", chosen because its scores are nearest to the test set's" if asked is None else ""
    caption = f'Sentence "{sentence}"{why}. Dashed arcs are not in the treebank.'
    return parse_chart(words[words.sentence == sentence], arcs[arcs.sentence == sentence], models, caption)


def probe_page(tables: Tables, provenance: Mapping[str, Any]) -> Page:
    inputs, options, scores = provenance["inputs"], provenance["options"], tables["scores"]
    models = list(inputs["models"])
    compared = pd.concat([scores[scores.chosen], tables["baselines"][:1]])
    relations, lengths = (
        _rows_of(tables[name], compared).assign(name=partial(representation_names, models=models))
        for name in ("relations", "arc_lengths")
    )
    recall_caption = (
        "The share of the treebank's edges that is found, for the commonest relations and by length."
    )
    sections = [
        Section("Parses", [_example(tables, models, options["example"])]),
        Section(
            "Which edges are found",
            [Chart("recall", partial(draw_recall, relations, lengths, models), recall_caption)],
        ),
    ]
    caption = "Bars are 95% intervals over the test sentences."
    if len(scores) == len(models) > 1:
        chart = Chart(
            "models", partial(draw_models, scores, tables["baselines"], metrics=list(AXES)), caption
        )
        sections.insert(0, Section("By model", [chart]))
    elif scores.layer.notna().any():
        chart = Chart(
            "layers", partial(draw_layers, scores, tables["baselines"], metrics=list(AXES)), caption
        )
        sections.insert(0, Section("Over layers", [chart]))
    coverage = [
        f"{model} has {facts['coverage']:.1%} of the training words. Each of the others got a random vector of its own."
        for model, facts in inputs["models"].items()
        if facts["coverage"] < 1
    ]
    findings = _findings(tables, models)
    return Page(
        title=f"Structural probe: {inputs['train']['sentences']:,} training sentences, "
        f"{inputs['test']['sentences']:,} test sentences",
        findings=findings[:MOST_FINDINGS],
        details=findings[MOST_FINDINGS:],
        notes=treebank_notes(inputs) + coverage,
        headline=_headline(tables, models),
        sections=sections,
        methods=f"We probed {joined(models)} in arcuate {provenance['versions']['arcuate']}. "
        + probe_method(inputs, options["rank"], options["epochs"]),
    )
