"""The report of a fine-tuning: Gauthier and Levy's Figures 2 and 10, and what they show in words."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from arcuate.analyses.probe.charts import trajectory_chart
from arcuate.analyses.probe.page import probe_method, treebank_notes
from arcuate.options import as_names
from arcuate.results.page import Chart, Page, Section, Table
from arcuate.results.phrases import counted, joined, number, plain_name
from arcuate.results.style import CHANCE_LINE, PALETTE, new_figure

NOT_SCORES = ("run", "step", "loss", "learning_rate", "baseline")
SMOOTHING_STEPS = 10
MOST_PANELS = 4


def training_page(curves: pd.DataFrame, probes: pd.DataFrame, provenance: Mapping[str, Any]) -> Page:
    scores = [name for name in curves if name not in NOT_SCORES]
    title = f"{provenance['model']['name']} fine-tuned on {provenance['task']}"
    runs, asked = curves.run.nunique(), provenance["options"]["runs"]
    notes = []
    if runs < asked:
        notes.append(f"Only {runs} of the {asked} runs that were asked for had finished when this was saved.")
    if runs == 1:
        notes.append(
            "Runs differ, so one run supports no claim about the task. The paper used 4 to 8 (--runs)."
        )
    if of_the_stimuli := provenance["inputs"].get("stimuli", {}).get("note"):
        notes.append(of_the_stimuli)
    if not scores:
        notes.append("Nothing was held out, so there is no score. Give held-out data with --dev.")
    caption = (
        "Learning curves. Faint lines are single runs"
        + (", and bold lines their mean" if runs > 1 else "")
        + ". "
        f"The bold training loss is averaged over {SMOOTHING_STEPS} steps."
    )
    if "baseline" in curves:
        caption += " The dotted line is the best constant answer."
    chart = Chart("curves", partial(draw_curves, curves, scores, title), caption)
    findings, sections, methods = (
        _findings(curves, scores, provenance),
        [Section("Learning", [chart])],
        _methods(provenance),
    )
    if treebanks := provenance["inputs"]["probe"]:
        findings += _probe_findings(probes)
        notes += treebank_notes(treebanks)
        sections.append(Section("Syntax", [trajectory_chart(probes)]))
        methods += f" {probe_method(treebanks)}"
    return Page(
        title=title,
        findings=findings,
        notes=notes,
        headline=Table(_first_and_last(curves, scores)),
        sections=sections,
        methods=methods,
    )


def draw_curves(curves: pd.DataFrame, scores: list[str], title: str) -> Figure:
    shown = ["loss", *[name for name in scores if name != "held_out_loss"][: MOST_PANELS - 1]]
    figure = new_figure(max(4.5, 3 * len(shown)), 2.9)
    figure.suptitle(plain_name(title))
    for axes, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        by_run = curves.pivot(index="step", columns="run", values=name).dropna(how="all")
        axes.plot(by_run, color=PALETTE[0], alpha=0.25, linewidth=0.8)
        mean = by_run.mean(axis=1)
        if name == "loss":
            axes.plot(
                mean.rolling(SMOOTHING_STEPS, 1, center=True).mean(), color=PALETTE[0], label="training"
            )
            if "held_out_loss" in scores:
                held_out = curves.groupby("step").held_out_loss.mean().dropna()
                axes.plot(held_out, "o", color=PALETTE[1], ms=4, label="held out")
                axes.legend()
            axes.set_ylabel("Loss (lower is better)")
        else:
            axes.plot(mean, "o-", color=PALETTE[0], ms=4)
            better = "\n(higher is better)" if name.endswith(("accuracy", "f1", "match")) else ""
            axes.set_ylabel(f"Held-out {_words(name)}{better}")
        if scores and name == scores[0] and "baseline" in curves:
            axes.axhline(curves.baseline.mean(), **CHANCE_LINE)
        axes.set_xlabel("Step")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    return figure


def _words(name: str) -> str:
    spelled = name.replace("held_out", "held-out").replace("next_sentence", "next-sentence")
    return plain_name(spelled.replace("f1", "F1"))


def _first_and_last(curves: pd.DataFrame, scores: list[str]) -> pd.DataFrame:
    last_step = curves.step.max()
    first, last = curves[curves.step == 0], curves[curves.step == last_step]
    names = [*scores, "loss"]
    table = pd.DataFrame(
        {
            "measure": ["loss on a training batch" if name == "loss" else _words(name) for name in names],
            "step 0": first[names].mean().to_numpy(),
            f"step {last_step:,}": last[names].mean().to_numpy(),
        }
    )
    if len(last) > 1:
        table["range over runs"] = [
            f"{number(last[name].min())} to {number(last[name].max())}" for name in names
        ]
    return table


def _findings(curves: pd.DataFrame, scores: list[str], provenance: Mapping[str, Any]) -> list[str]:
    findings, runs = [], curves.run.nunique()
    if scores:
        by_step = curves.groupby("step")[scores[0]].mean()
        # A question has several windows, and is scored once.
        unit = "passage window" if "span_f1" in scores else "example"
        sentence = (
            f"On {counted(provenance['held_out_examples'], f'held-out {unit}')}, {_words(scores[0])} went from "
            f"{number(by_step.iloc[0])} to {number(by_step.iloc[-1])} in {counted(by_step.index[-1], 'step')}"
            f"{f' (the mean of {runs} runs)' if runs > 1 else ''}."
        )
        if "baseline" in curves:
            sentence += f" The best constant answer scores {number(curves.baseline.mean())}."
        findings.append(sentence)
    else:
        loss = curves.groupby("step").loss.mean().dropna().rolling(SMOOTHING_STEPS, 1, center=True).mean()
        findings.append(
            f"The mean training loss went from {number(loss.iloc[0])} to {number(loss.iloc[-1])}."
        )
    if _snapshots(provenance):
        findings.append(
            "Saved results hold the stimuli's vectors as features.nc, for decode, rsa and pairs (--features)."
        )
    return findings


def _probe_findings(probes: pd.DataFrame) -> list[str]:
    layer = probes.layer.max()
    uuas = probes[probes.layer == layer].groupby("step").uuas.mean()
    return [
        f"At layer {layer}, the structural probe's UUAS went from {number(uuas.iloc[0])} to "
        f"{number(uuas.iloc[-1])}. Linking each word to the next scores {number(probes.chain_uuas.iloc[0])}."
    ]


def _snapshots(provenance: Mapping[str, Any]) -> str:
    if (stimuli := provenance["inputs"].get("stimuli")) is None:
        return ""
    return (
        f"The vectors of {counted(stimuli['count'], 'stimulus', 'stimuli')} (layer "
        f"{joined(stimuli['layers'])}; {joined(stimuli['poolings'])} pooling) were taken in float32 at step 0, "
        f"every {counted(provenance['options']['every'], 'step')}, and at the end."
    )


def _low_rank(options: Mapping[str, Any]) -> str:
    if not (rank := options.get("lora_rank")):
        return ""
    modules = as_names(options["lora_modules"])
    layers = f"the layers {joined(modules)}" if modules else "every linear layer below the head"
    return (
        f"The pretrained weights were frozen, and {layers} learnt a change of rank {rank} (LoRA, α = "
        f"{options['lora_alpha'] or rank:g})."
    )


def _methods(provenance: Mapping[str, Any]) -> str:
    options, train = provenance["options"], provenance["inputs"]["train"] or {}
    credit = f" ({train['citation']})" if "citation" in train else ""
    optimizer = "AdamW" + (" without bias correction" if options["optimizer"] == "bert-adam" else "")
    sentences = [
        f"{provenance['model']['name']} was fine-tuned on {provenance['task']}{credit} for "
        f"{counted(options['steps'], 'step')} of {counted(options['batch_size'], 'example')}, each of at most "
        f"{provenance['max_length']:,} tokens, in {provenance['precision']} (seed {options['seed']}).",
        provenance["task_method"],
        _low_rank(options),
        f"The optimiser was {optimizer} (β = 0.9 and 0.999, ε = 1e-6, decay 0.01 except on biases and layer "
        f"norms, gradient norm clipped to 1). The rate of {options['learning_rate']:g} was warmed up over "
        f"{options['warmup']:.0%} of the steps and fell linearly to 0.",
        _snapshots(provenance),
    ]
    return " ".join(filter(None, sentences))
