"""How often decode, encode and rsa raise a false alarm, and how often they find a real effect. All data are simulated.

    python benchmarks/calibration.py run now.jsonl              # goes on where it was stopped
    python benchmarks/calibration.py tables now.jsonl earlier.jsonl

`run` also works with release 0.1.0 on PYTHONPATH, which gives the earlier figures.
"""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

import arcuate

N_STIMULI, N_VOXELS, N_UNITS, N_CAUSES = 120, 40, 24, 4
ROWS = np.arange(N_STIMULI)
PARTICIPANTS = (1, 3, 10)
PERMUTATIONS = 19
# Four penalties in place of the default 15 make the fits nearly four times as quick.
RELATIVE_ALPHAS = np.array([0.1, 1, 10, 10_000])
HEADLINES = {"decode": "pairwise_accuracy", "encode": "r", "rsa": "rho"}
# The share of a voxel's variance that the planted models' causes explain, such that power is neither 0 nor 1.
SIGNAL = {"decode": 0.015, "encode": 0.018, "rsa": 0.022}
SHARED_NOISE = 0.2


def independent(rng, n_columns):
    return rng.standard_normal((N_STIMULI, n_columns))


def autoregressive(correlation):
    def draw(rng, n_columns):
        shocks = independent(rng, n_columns)
        shocks[1:] *= np.sqrt(1 - correlation**2)
        return lfilter([1], [1, -correlation], shocks, axis=0)

    return draw


def trend(shape):
    def draw(rng, n_columns):
        course = np.outer((shape - shape.mean()) / shape.std(), rng.standard_normal(n_columns))
        return (course + independent(rng, n_columns)) / np.sqrt(2)

    return draw


def blocks(length):
    def draw(rng, n_columns):
        return (independent(rng, n_columns)[ROWS // length] + independent(rng, n_columns)) / np.sqrt(2)

    return draw


#: How every column, of responses and features alike, runs along the table; and what the analysis is told.
SCENARIOS = {
    "independent": (independent, {}),
    "AR(1) 0.5": (autoregressive(0.5), {}),
    "AR(1) 0.8": (autoregressive(0.8), {}),
    "AR(1) 0.8, passages": (autoregressive(0.8), {"passage": ROWS // 4}),
    "linear trend": (trend(ROWS), {}),
    "habituation": (trend(np.exp(-ROWS / 25)), {}),
    "blocks of 20": (blocks(20), {}),
    "runs by topic": (blocks(12), {"passage": ROWS // 4, "run": ROWS // 12}),
    "sorted by category": (independent, {"passage": ROWS // 4}),
}


def simulate(scenario, n_participants, signal, rng):
    """A brain, and models whose relation to it is known.

    `planted` and every layer of `twin` are equally good, and `null` is independent of the brain. `wordy` shares
    with the brain only the logarithm of the texts' lengths.
    """
    draw, known = SCENARIOS[scenario]
    causes, shared, n_words = draw(rng, N_CAUSES), draw(rng, 10), rng.integers(2, 20, N_STIMULI)
    if scenario == "sorted by category":
        causes = independent(rng, N_CAUSES)[ROWS // 20]
    length = np.log(n_words)[:, None]
    length = (length - length.mean()) / length.std()
    coords = {
        "stimulus": ROWS.astype(str),
        "text": ("stimulus", [" ".join([f"w{row:03}"] * count) for row, count in enumerate(n_words)]),
        **({"passage": ("stimulus", known["passage"])} if "passage" in known else {}),
    }

    def mixed(sources, n_columns):
        return sources @ rng.standard_normal((sources.shape[1], n_columns)) / np.sqrt(sources.shape[1])

    def participant():
        parts = [
            mixed(causes, N_VOXELS),
            mixed(shared, N_VOXELS),
            mixed(length, N_VOXELS),
            draw(rng, N_VOXELS),
        ]
        values = np.tensordot(
            np.sqrt([signal, SHARED_NOISE, 0.1, 0.9 - signal - SHARED_NOISE]), parts, axes=1
        )
        responses = xr.DataArray(values, {"stimulus": coords["stimulus"]}, ("stimulus", "voxel"))
        if "run" not in known:
            return responses
        means = pd.DataFrame(values).groupby(known["run"]).transform("mean").to_numpy()
        return (responses - means).assign_coords(run=("stimulus", known["run"]))

    def model(related, n_layers):
        common = draw(rng, N_UNITS)
        layers = [related + 0.8 * common + 0.6 * draw(rng, N_UNITS) for _ in range(n_layers)]
        return xr.DataArray(layers, coords | {"layer": range(n_layers)}, ("layer", "stimulus", "unit"))

    meaning = np.tile(causes, N_UNITS // N_CAUSES)
    models = {"planted": model(meaning, 1), "twin": model(meaning, 3), "null": model(0, 2)}
    brain = {f"P{number}": participant() for number in range(n_participants)}
    return brain, models | {"wordy": model(mixed(length, N_UNITS), 1)}


def is_better(row, metric):
    """Whether the whole interval lies on the good side of chance."""
    if metric in ("rank", "mse"):
        return row[f"{metric}_high"] < row[f"chance_{metric}"]
    return row[f"{metric}_low"] > row[f"chance_{metric}"]


def lead(row, metric):
    """The score less chance, on a scale on which higher is better and the best is about 1."""
    difference = row[metric] - row[f"chance_{metric}"]
    return {"rank": -difference / (N_STIMULI - 1), "mse": -difference}.get(metric, difference)


def last_row(table, model):
    return table[table.model == model].iloc[-1]


def measure(analysis, scenario, n_participants, seed, *, thorough=True):
    """What one simulated study says. Only a `thorough` one permutes, and goes beyond the controls."""
    rng = np.random.default_rng([seed, list(SCENARIOS).index(scenario), n_participants])
    brain, models = simulate(scenario, n_participants, SIGNAL[analysis], rng)
    headline, wordy = HEADLINES[analysis], models.pop("wordy")
    n_predictors = {"decode": N_VOXELS, "encode": N_UNITS}.get(analysis)
    options = {"seed": seed} | ({"alphas": RELATIVE_ALPHAS * n_predictors} if n_predictors else {})

    def analyse(features, **more):
        return getattr(arcuate, analysis)(brain=brain, features=features, **options, **more)

    result = analyse(models, controls="none", permutations=PERMUTATIONS * thorough)
    null, planted = last_row(result.summary, "null"), last_row(result.summary, "planted")
    metrics = [name.removeprefix("chance_") for name in result.summary if name.startswith("chance_")]
    comparisons = result.comparisons[result.comparisons.metric == headline]
    twin, worse = last_row(comparisons, "twin"), last_row(comparisons, "null")
    found = {
        **{f"null {metric}": lead(null, metric) for metric in metrics},
        **{f"false {metric}": is_better(null, metric) for metric in metrics},
        "false below": null[f"{headline}_high"] < null[f"chance_{headline}"],
        "false difference": twin.p < 0.05,
        "planted": planted[[headline, f"{headline}_low", f"{headline}_high"]].tolist(),
        "power": is_better(planted, headline),
        "power difference": worse.get("p_final", worse.p_holm) < 0.05 and worse.difference < 0,
    }
    if "p_these_participants" in null:
        found["false these"] = null.p_these_participants < 0.05
        found["false difference these"] = twin.p_these_participants < 0.05
        found["power these"] = planted.p_these_participants < 0.05 and lead(planted, headline) > 0
        found["false sweep"] = (comparisons.p_sweep[comparisons.model == "twin"] < 0.05).any()
        shown = result.shuffled if len(result.shuffled) else result.summary
        found["shows shuffled"] = len(result.shuffled) > 0
        found["power shown"] = found["power"] or is_better(last_row(shown, "planted"), headline)
    if len(result.best):
        found["false best"] = is_better(last_row(result.best, "null"), headline)
    if not thorough:
        return found
    found["false permutation"] = null.p <= 0.05
    found["false familywise"] = (result.summary.p_familywise[result.summary.model == "null"] <= 0.05).any()
    found["power permutation"] = planted.p <= 0.05
    if analysis == "encode":
        row = analyse(wordy, controls="length", beyond="controls").summary.iloc[0]
        found |= {"null beyond": row.unique_r2, "false beyond": row.unique_r2_low > 0}
    elif analysis == "decode" and "p_these_participants" in null:
        row = analyse(wordy, controls="length").beyond_controls.iloc[0]
        found |= {"null beyond": lead(row, headline), "false beyond": is_better(row, headline)}
    return found


def read(path):
    return pd.DataFrame(map(json.loads, path.read_text().splitlines() if path.exists() else []))


def run(path, simulations, scenarios, analyses):
    keys = ["seed", "scenario", "analysis", "participants"]
    done = set(read(path).reindex(columns=keys).itertuples(index=False, name=None))
    with path.open("a", buffering=1) as file:
        for job in product(range(simulations), scenarios, analyses, PARTICIPANTS):
            if job not in done:
                seed, scenario, analysis, n_participants = job
                found = measure(analysis, scenario, n_participants, seed)
                print(json.dumps(dict(zip(keys, job, strict=True)) | found, default=float), file=file)


NULL_SCORES = {
    "null pairwise_accuracy": "pairwise accuracy",
    "null rank": "rank, over the number of stimuli",
    "null mse": "MSE",
    "null r": "r",
    "null r2": "R²",
    "null rho": "ρ",
    "null beyond": "beyond length",
}
#: With the rate that each should have.
FALSE_ALARMS = {
    **{
        name.replace("null", "false"): (f"interval above chance: {text}", 0.025)
        for name, text in NULL_SCORES.items()
    },
    "false best": ("interval above chance: best layer", 0.025),
    "false below": ("interval below chance", 0.025),
    "false these": ("these participants", 0.05),
    "false permutation": ("permutation p", 0.05),
    "false familywise": ("familywise p", 0.05),
    "false difference": ("difference", 0.05),
    "false difference these": ("difference, these participants", 0.05),
    "false sweep": ("difference at some layer", 0.05),
    "missed": ("interval misses a real score", 0.05),
}
POWERS = {
    "power": "interval above chance",
    "power shown": "that, or the shuffled one",
    "power these": "these participants",
    "power permutation": "permutation p",
    "power difference": "ahead of a null model",
}
FURTHEST_FROM_CHANCE = 0.02


def cell_means(studies):
    """For each analysis, scenario and number of participants, the mean of every measure."""
    keys = [studies[name] for name in ("analysis", "scenario", "participants")]
    score, low, high = (studies.planted.str[place] for place in range(3))
    expected = score.groupby(keys).transform("mean")
    measures = studies.filter(regex="^(null|false|power)").assign(missed=(expected < low) | (high < expected))
    return measures.astype(float).groupby(keys).mean()


def markdown(means, corner, rows):
    """`rows` have a label, a measure, the format of its values, and the size beyond which they fall short."""
    scenarios = [name for name in SCENARIOS if name in means.index]

    def cell(values, form, limit):
        texts = [format(value, form).replace("-", "−").replace("0.", ".").rstrip("%") for value in values]
        marked = [
            f"**{text}**" if abs(value) > limit else text for text, value in zip(texts, values, strict=True)
        ]
        return " ".join(marked).replace("nan", "–")

    lines = [[corner, *scenarios], ["---"] * (1 + len(scenarios))]
    for label, name, form, limit in rows:
        if name in means and means[name].notna().any():
            lines.append([label, *(cell(means[name][scenario], form, limit) for scenario in scenarios)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def print_tables(now, earlier=None):
    means, earlier_means = cell_means(now), None if earlier is None else cell_means(earlier)
    scores = [(label, name, "z.3f", FURTHEST_FROM_CHANCE) for name, label in NULL_SCORES.items()]
    alarms = [
        (f"{label} ({100 * rate:g})", name, ".0%", 2 * rate) for name, (label, rate) in FALSE_ALARMS.items()
    ]
    powers = [(label, name, ".0%", 1) for name, label in POWERS.items()]
    for analysis in now.analysis.unique():
        tables = [
            markdown(means.loc[analysis], corner, rows)
            for corner, rows in [
                ("Null score less chance", scores),
                ("False alarms, %", alarms),
                ("Power, %", powers),
            ]
        ]
        if earlier_means is not None:
            tables.append(markdown(earlier_means.loc[analysis], "Power of 0.1.0, %", powers))
        print(f"## {analysis}", *tables, sep="\n\n", end="\n\n")
    print(
        f"Each cell has at least {now.groupby(['analysis', 'scenario', 'participants']).size().min()} simulations."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["run", "tables"])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--simulations", type=int, default=300)
    parser.add_argument("--scenarios", nargs="+", choices=list(SCENARIOS), default=list(SCENARIOS))
    parser.add_argument("--analyses", nargs="+", choices=list(HEADLINES), default=list(HEADLINES))
    given = parser.parse_args()
    if given.job == "run":
        run(given.files[0], given.simulations, given.scenarios, given.analyses)
    else:
        print_tables(*map(read, given.files))
