"""Tables of scores against brains, as decoding and RSA both give them, and their names for people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from arcuate.results.page import Table
from arcuate.results.phrases import ROUNDING_ERROR, counted, interval, joined, label, number, p_value


@dataclass(frozen=True)
class Metric:
    column: str
    name: str
    higher_is_better: bool
    decimals: int

    @property
    def phrase(self) -> str:
        """The name inside a sentence."""
        return self.name.lower() if self.name[1:].islower() and "'" not in self.name else self.name

    @property
    def axis(self) -> str:
        return f"{self.name}\n({'higher' if self.higher_is_better else 'lower'} is better)"

    @property
    def change_axis(self) -> str:
        return f"Change in {self.phrase}" + self.axis.removeprefix(self.name)


def short_names(models: Sequence[str]) -> dict[str, str]:
    """Models without their publisher, unless that is all that tells two apart."""
    short = {model: model if " " in model else model.rsplit("/", 1)[-1] for model in models}
    return short if len(set(short.values())) == len(short) else {model: model for model in models}


def control_name(model: str) -> str:
    return model.removesuffix(" (control)").replace("word_rate", "word rate")


@dataclass(frozen=True)
class Scores:
    """A result's `scores`, `summary`, `comparisons` and `tasks`. The first metric is the headline."""

    tables: Mapping[str, Any]
    provenance: Mapping[str, Any]
    metrics: Sequence[Metric]
    further_columns: Mapping[str, str] = field(
        default_factory=dict
    )  # further columns of the summary to show, with headers
    over_lags: "Scores | None" = None  # all the scores, where these are at one lag of many

    @property
    def summary(self) -> pd.DataFrame:
        return self.tables["summary"]

    @property
    def simulated(self) -> bool:
        return "simulated" in self.provenance["inputs"]["brain"]

    @property
    def participant(self) -> str:
        return "simulated participant" if self.simulated else "participant"

    @property
    def timing(self) -> Mapping[str, Any]:
        return self.provenance.get("timing", {})

    @property
    def rows(self) -> str:
        """ "stimuli", "words" or "samples"."""
        return str(self.timing.get("rows", "stimuli"))

    @property
    def people(self) -> str:
        if count := self.timing.get("n_averaged"):
            return f"the mean of {counted(count, self.participant)}"
        return counted(self.tables["participants"].participant.nunique(), self.participant)

    @property
    def has_too_few_permutations(self) -> bool:
        count = self.provenance["options"].get("permutations", 0)
        return bool(count) and 1 / (count + 1) > self.alpha

    @property
    def alpha(self) -> float:
        return float(self.provenance["options"]["significance"])

    @property
    def noise_sources(self) -> str:
        several = {
            "participants": self.summary.n_participants.max() > 1,
            self.rows: True,
            "runs": self.summary.n_runs.max() > 1,
        }
        return joined(name for name, counts in several.items() if counts)

    @property
    def layer_choice(self) -> str:
        return (
            "inside each training fold"
            if self.provenance["analysis"] == "encode"
            else "on the other participants"
        )

    @cached_property
    def labels(self) -> list[str]:
        """The columns that tell the summary's rows apart."""
        described = ("depth", "task", "pretrained")
        return [
            name
            for name in ["region", "lag", *self.provenance["labels"]]
            if name in self.summary and name not in described
        ]

    @cached_property
    def telling_labels(self) -> list[str]:
        """`labels`, without a pooling that all rows share, which the methods name."""
        is_shared = "pooling" in self.summary and self.summary.pooling.nunique() < 2
        return [name for name in self.labels if not (name == "pooling" and is_shared)]

    @cached_property
    def names(self) -> dict[str, str]:
        return short_names(list(self.summary.model.unique()))

    @cached_property
    def pretrained(self) -> dict[str, str]:
        """What each fine-tuned model was at step 0."""
        if "pretrained" not in self.summary:
            return {}
        starts = self.summary.dropna(subset="pretrained").groupby("model").pretrained.first()
        names = short_names(list(starts.unique()))
        return {str(model): f"{names[start]} before fine-tuning" for model, start in starts.items()}

    def varies(self, column: str) -> bool:
        """Whether some model has several values of this label."""
        return column in self.summary and bool(self.summary.groupby("model")[column].nunique().max() > 1)

    def last(self, table: pd.DataFrame, *columns: str) -> pd.DataFrame:
        """The rows at each model's last layer or step: never its best, which the scores themselves would choose."""
        for column in columns:
            if column in table and self.varies(column) and self.summary[column].dtype.kind in "iuf":
                final = table.model.astype(str).map(self.summary.groupby("model")[column].max())
                table = table[(final.isna() | (table[column] == final)).to_numpy(dtype=bool)]
        return table

    @cached_property
    def final(self) -> pd.DataFrame:
        return self.last(self.summary, "layer", "step")

    @property
    def has_chosen_layers(self) -> bool:
        return len(self.tables.get("best", ())) > 0

    @cached_property
    def fair(self) -> pd.DataFrame:
        """Each model at its last step, and at a layer that its scores did not choose: the best, or else the last.

        `layer` is the one that was chosen most often.
        """
        if not self.has_chosen_layers:
            return self.final.reset_index(drop=True)
        best = self.last(self.tables["best"], "step")
        keys = [name for name in self.labels if name in best]
        chosen = self.tables["best_layers"].sort_values("share", ascending=False, kind="stable")
        bounds = self.final.filter([*keys, "ceiling", "agreement"])
        return best.merge(chosen.drop_duplicates(keys)[[*keys, "layer"]], how="left").merge(
            bounds, how="left"
        )

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """`fair`, by region and then by model, with the highest scores first."""
        metric = self.metrics[0]
        losses = self.fair[metric.column] * (-1 if metric.higher_is_better else 1)
        rows = self.fair.loc[losses.sort_values(kind="stable").index]
        return rows.iloc[pd.factorize(rows.region)[0].argsort(kind="stable")] if "region" in rows else rows

    @cached_property
    def regions(self) -> list[Any]:
        """The regions, with the highest score first. Without any, a single None."""
        return list(self.ranked.region.unique()) if "region" in self.fair else [None]

    @cached_property
    def controls(self) -> pd.DataFrame:
        """The controls' summary, under their plain names."""
        controls = self.tables.get("controls", pd.DataFrame())
        return controls.assign(model=controls.model.map(control_name)) if len(controls) else controls

    def are_blank(self, rows: pd.DataFrame) -> pd.Series:
        """Which rows have no score, or one that is at chance without any spread, as constant features give."""
        name = self.metrics[0].column
        ends = rows[[name, f"{name}_low", f"{name}_high"]].sub(rows.get(f"chance_{name}", 0), axis=0)
        return rows[name].isna() | (ends.abs() < ROUNDING_ERROR).all(axis=1)

    @cached_property
    def blank_models(self) -> list[str]:
        is_blank = self.are_blank(self.summary).groupby(self.summary.model, sort=False).all()
        return list(is_blank.index[is_blank])

    def in_region(self, table: pd.DataFrame, region: Any) -> pd.DataFrame:
        return table[table.region == region] if "region" in table else table

    def rows_like(
        self, table: pd.DataFrame, row: Mapping[str, Any], without: Sequence[str] = ()
    ) -> pd.DataFrame:
        """The rows of `table` that have the labels of `row`."""
        for name in set(self.labels) & set(table) - set(without):
            table = table[
                table[name].isna() if pd.isna(row[name]) else table[name].eq(row[name]).fillna(False)
            ]
        return table

    def describe(
        self, row: Mapping[str, Any], without: Sequence[str] = (), prefix: str = "", gap: str = " "
    ) -> str:
        """``bert-base-uncased (layer 12, mean)``. With the prefix "reference_", the row's reference."""
        model, parts = row["reference" if prefix else "model"], []
        step = row.get(prefix + "step")
        if "step" not in without and not pd.isna(step) and step == 0 and model in self.pretrained:
            model, without = self.pretrained[model], [*without, "step"]
        for name in self.telling_labels:
            value = row.get(prefix + name)
            if name not in ("model", *without) and not pd.isna(value):
                parts.append(str(value) if name in ("pooling", "region") else f"{name} {label(value)}")
        return self.names.get(model, model) + (f"{gap}({', '.join(parts)})" if parts else "")

    def label_columns(self, rows: pd.DataFrame) -> dict[str, Any]:
        shown = [name for name in self.telling_labels if name in rows and rows[name].notna().any()]
        columns = {
            name.capitalize(): [None if pd.isna(value) else label(value) for value in rows[name]]
            for name in shown
        }
        return columns | {"Model": [self.names.get(model, model) for model in rows.model]}

    def summary_table(self, rows: pd.DataFrame, caption: str) -> Table:
        columns, (headline, *others) = self.label_columns(rows), self.metrics
        columns[headline.name] = [number(value, headline.decimals) for value in rows[headline.column]]
        lows = rows[f"{headline.column}_low"].mask(self.are_blank(rows))
        ends = zip(lows, rows[f"{headline.column}_high"], strict=True)
        columns["95% interval"] = [interval(low, high, headline.decimals) for low, high in ends]
        for metric in others:
            if metric.column in rows and rows[metric.column].notna().any():
                columns[metric.name] = [number(value, metric.decimals) for value in rows[metric.column]]
        columns |= {
            header: rows[name]
            for name, header in self.further_columns.items()
            if name in rows and rows[name].notna().any()
        }
        if "p" in rows:
            columns["Permutation p"] = rows.p.map(p_value)
            if len(self.summary) > 1:
                columns["Familywise p"] = rows.p_familywise.map(p_value)
        return Table(pd.DataFrame(columns), caption)

    def difference_table(self, rows: pd.DataFrame, caption: str) -> Table:
        metrics = {metric.column: metric for metric in self.metrics}
        records = rows.to_dict("records")
        columns = self.label_columns(rows) | {
            "Reference": [self.describe(row, prefix="reference_") for row in records],
            "Metric": [metrics[row["metric"]].name for row in records],
            "Difference": [number(row["difference"], metrics[row["metric"]].decimals) for row in records],
            "95% interval": [
                interval(row["low"], row["high"], metrics[row["metric"]].decimals) for row in records
            ],
            "Corrected p": rows.p_final.fillna(rows.p_sweep).map(p_value),
        }
        if self.summary.n_participants.max() > 1:
            columns["p in these participants"] = rows.p_these_participants.map(p_value)
        if rows.metric.nunique() == 1:
            del columns["Metric"]
        if "paper_t" in rows:
            columns["Paper's t"] = [number(t, 2) for t in rows.paper_t]
            columns["Paper's p"] = rows.paper_p.map(p_value)
        return Table(pd.DataFrame(columns), caption)
