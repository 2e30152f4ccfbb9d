"""The metrics of models against brains, for pages that may hold any of them."""

import pandas as pd

from arcuate.results.scores import Metric

METRICS = [
    Metric("r", "Correlation", higher_is_better=True, decimals=3),
    Metric("rho", "Similarity", higher_is_better=True, decimals=3),
    Metric("pairwise_accuracy", "Pairwise accuracy", higher_is_better=True, decimals=3),
    Metric("rank", "Rank", higher_is_better=False, decimals=1),
    Metric("mse", "MSE", higher_is_better=False, decimals=4),
    Metric("r2", "R²", higher_is_better=True, decimals=3),
    Metric("unique_r2", "Unique R²", higher_is_better=True, decimals=3),
]


def metrics_in(summary: pd.DataFrame) -> list[Metric]:
    """The headline comes first."""
    return [metric for metric in METRICS if metric.column in summary]
