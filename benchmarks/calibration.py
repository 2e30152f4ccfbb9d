"""How often decode, encode and rsa raise a false alarm, and how often they find a real effect. All data are simulated.

    python benchmarks/calibration.py run now.jsonl              # goes on where it was stopped
    python benchmarks/calibration.py tables now.jsonl earlier.jsonl

A simulation is a fresh set of models. Ten of them share a simulated brain, and so a call, which costs far less than
ten calls.

`run` also works with release 0.1.0 on PYTHONPATH, which gives the earlier figures.
"""

import argparse
import json
import math
import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

import arcuate

N_STIMULI, N_VOXELS, N_UNITS, N_CAUSES = 120, 24, 12, 4
DRAWS = 10
ROWS = np.arange(N_STIMULI)
PARTICIPANTS = (1, 3, 10)
PERMUTATIONS = 19
# Four penalties in place of the default 15 make the fits nearly four times as quick.
RELATIVE_ALPHAS = np.array([0.1, 1, 10, 10_000])
HEADLINES = {"decode": "pairwise_accuracy", "encode": "r", "rsa": "rho"}
# The share of a voxel's variance that one planted model's causes explain, such that power is neither 0 nor 1.
SIGNAL = {"decode": 0.015, "encode": 0.018, "rsa": 0.022}
# The shares that all participants have in common, those causes included, and that the texts' lengths explain.
SHARED, LENGTH = 0.25, 0.1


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


SORTED = "sorted by category"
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
    SORTED: (independent, {"passage": ROWS // 4}),
}


def simulate(scenario, n_participants, signal, rng):
    """A brain, and four models whose relation to it is known, each in many draws.

    `planted` and `twin` are equally good, through causes that are each draw's own. `null` is independent of the
    brain. `wordy` shares with the brain only the logarithm of the texts' lengths.
    """
    draw, known = SCENARIOS[scenario]
    causes, shared, n_words = draw(rng, DRAWS * N_CAUSES), draw(rng, 10), rng.integers(2, 20, N_STIMULI)
    if scenario == SORTED:
        # There are only six categories, so every draw's causes explain nearly the same variance.
        causes = independent(rng, DRAWS * N_CAUSES)[ROWS // 20]
    signal *= 3 if scenario == SORTED else DRAWS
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
        parts = [*(mixed(sources, N_VOXELS) for sources in (causes, shared, length)), draw(rng, N_VOXELS)]
        values = np.tensordot(np.sqrt([signal, SHARED - signal, LENGTH, 1 - SHARED - LENGTH]), parts, axes=1)
        responses = xr.DataArray(values, {"stimulus": coords["stimulus"]}, ("stimulus", "voxel"))
        if "run" not in known:
            return responses
        means = pd.DataFrame(values).groupby(known["run"]).transform("mean").to_numpy()
        return (responses - means).assign_coords(run=("stimulus", known["run"]))

    def model(related):
        values = [part + draw(rng, N_UNITS) for part in related]
        return xr.DataArray(values, coords | {"draw": range(DRAWS)}, ("draw", "stimulus", "unit"))

    meanings = [np.tile(own, N_UNITS // N_CAUSES) for own in np.hsplit(causes, DRAWS)]
    models = {"planted": model(meanings), "twin": model(meanings), "null": model([0] * DRAWS)}
    brain = {f"P{number}": participant() for number in range(n_participants)}
    return brain, models | {"wordy": model([mixed(length, N_UNITS) for _ in range(DRAWS)])}


def is_better(rows, metric):
    """Whether the whole interval lies on the good side of chance."""
    if metric in ("rank", "mse"):
        return rows[f"{metric}_high"] < rows[f"chance_{metric}"]
    return rows[f"{metric}_low"] > rows[f"chance_{metric}"]


def lead(rows, metric):
    """The score less chance, on a scale on which higher is better and the best is about 1."""
    difference = rows[metric] - rows[f"chance_{metric}"]
    return {"rank": -difference / (N_STIMULI - 1), "mse": -difference}.get(metric, difference)


def of_model(table, model):
    return table[table.model == model]


def of_the_planted_and_the_null(result, headline):
    null, planted = of_model(result.summary, "null"), of_model(result.summary, "planted")
    metrics = [name.removeprefix("chance_") for name in null if name.startswith("chance_")]
    comparisons = result.comparisons[result.comparisons.metric == headline]
    twin, worse = of_model(comparisons, "twin"), of_model(comparisons, "null")
    found = {
        **{f"null {metric}": lead(null, metric) for metric in metrics},
        **{f"false {metric}": is_better(null, metric) for metric in metrics},
        "false below": null[f"{headline}_high"] < null[f"chance_{headline}"],
        "false difference": twin.p < 0.05,
        **{f"planted{end}": planted[headline + end] for end in ("", "_low", "_high")},
        "power": is_better(planted, headline),
        "power difference": (worse.p < 0.05) & (worse.difference < 0),
    }
    if "p" in planted:
        found["power permutation"] = planted.p <= 0.05
    if "p_these_participants" in null:
        found["false these"] = null.p_these_participants < 0.05
        found["power these"] = (planted.p_these_participants < 0.05) & (lead(planted, headline) > 0)
        found["family these"] = (twin.p_these_participants < 0.05).any()
    return found


def of_null_layers(result, headline):
    """The draws are the layers of one model here, so each test over a family has one outcome for them all."""
    found = {
        "false permutation": result.summary.p <= 0.05,
        "family permutation": (result.summary.p_familywise <= 0.05).any(),
    }
    if "p_sweep" in result.comparisons:
        found["family sweep"] = (
            result.comparisons.p_sweep[result.comparisons.metric == headline] < 0.05
        ).any()
    if len(result.best):
        found["family best"] = is_better(result.best, headline).item()
    return found


def measure(analysis, scenario, n_participants, seed, *, thorough=True):
    """What is found with one brain, for each draw. Only a `thorough` study permutes, and goes beyond the controls."""
    rng = np.random.default_rng([seed, list(SCENARIOS).index(scenario), n_participants])
    brain, models = simulate(scenario, n_participants, SIGNAL[analysis], rng)
    headline, wordy = HEADLINES[analysis], models.pop("wordy")
    n_predictors = {"decode": N_VOXELS, "encode": N_UNITS}.get(analysis)
    options = {"seed": seed} | ({"alphas": RELATIVE_ALPHAS * n_predictors} if n_predictors else {})
    # To state the table's order changes no score, and saves the second, shuffled analysis.
    in_order = {name: own.assign_coords(trial=("stimulus", ROWS)) for name, own in brain.items()}

    def analyse(features, brain=in_order, controls="none", **more):
        return getattr(arcuate, analysis)(
            brain=brain, features=features, controls=controls, **options, **more
        )

    result = analyse(models, permutations=PERMUTATIONS if thorough and scenario == "independent" else 0)
    found, is_current = of_the_planted_and_the_null(result, headline), hasattr(result, "shuffled")
    if thorough:
        layers = models["null"].rename(draw="layer")
        found |= of_null_layers(analyse(layers, permutations=PERMUTATIONS, reference="layer=0"), headline)
    if thorough and analysis == "encode":
        rows = analyse(wordy, controls="length", beyond="controls").summary
        found |= {"null beyond": rows.unique_r2, "false beyond": rows.unique_r2_low > 0}
    if thorough and analysis == "decode" and is_current:
        rows = analyse(wordy, controls="length").beyond_controls
        found |= {"null beyond": lead(rows, headline), "false beyond": is_better(rows, headline)}
    if thorough and scenario == SORTED and is_current:
        apart = analyse(
            {str(draw): models["planted"].sel(draw=draw, drop=True) for draw in range(DRAWS)}, brain
        )
        shown = pd.concat([apart.summary, apart.shuffled])
        found["power shown"] = is_better(shown, headline).groupby(shown.model.to_numpy()).any()
    return {name: np.asarray(values, dtype=float).tolist() for name, values in found.items()}


def read(path):
    return pd.DataFrame(map(json.loads, path.read_text().splitlines() if path.exists() else []))


def run(path, simulations, thorough, scenarios, analyses):
    keys = ["seed", "scenario", "analysis", "participants"]
    done = set(read(path).reindex(columns=keys).itertuples(index=False, name=None))
    with path.open("a", buffering=1) as file:
        for job in product(range(math.ceil(simulations / DRAWS)), scenarios, analyses, PARTICIPANTS):
            if job not in done:
                seed, scenario, analysis, n_participants = job
                found = measure(analysis, scenario, n_participants, seed, thorough=seed * DRAWS < thorough)
                print(json.dumps(dict(zip(keys, job, strict=True)) | found), file=file)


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
    **{name.replace("null", "false"): (f"above chance: {text}", 0.025) for name, text in NULL_SCORES.items()},
    "false below": ("below chance", 0.025),
    "false these": ("`p_these_participants`", 0.05),
    "false permutation": ("permutation `p`", 0.05),
    "false difference": ("two equal models differ", 0.05),
    "missed": ("interval misses a real score", 0.05),
}
#: These have one outcome for all draws, so they are pooled over the numbers of participants.
FAMILY_ALARMS = {
    "family best": ("above chance: best layer", 0.025),
    "family permutation": ("any layer, `p_familywise`", 0.05),
    "family sweep": ("any layer differs, `p_sweep`", 0.05),
    "family these": ("any pair differs in these participants", 0.05),
}
POWERS = {
    "power": "above chance",
    "power shown": "that, or in `shuffled`",
    "power these": "`p_these_participants`",
    "power permutation": "permutation `p`",
    "power difference": "ahead of a null model",
}
FURTHEST_FROM_CHANCE = 0.02


def cell_means(studies):
    """For each analysis, scenario and number of participants, the mean of every measure."""
    keys = [studies[name] for name in ("analysis", "scenario", "participants")]
    expected = studies.planted.map(np.mean).groupby(keys).transform("mean").to_numpy()[:, None]
    missed = (expected < np.stack(studies.planted_low)) | (np.stack(studies.planted_high) < expected)
    measures = studies.filter(regex="^(null|false|family|power)").map(np.mean)
    return measures.assign(missed=missed.mean(axis=1)).groupby(keys).mean()


def cell(values, form, limit=np.inf):
    """Values beyond the limit fall short, and are bold."""
    texts = [re.sub(r"\b0\.|%", lambda found: found[0].strip("0%"), format(one, form)) for one in values]
    marked = [
        f"**{text}**" if round(abs(one), 9) > limit else text for text, one in zip(texts, values, strict=True)
    ]
    return " ".join(marked).replace("-", "−").replace("nan", "–")


def markdown(header, rows):
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *rows])


def table_of(means):
    """One analysis's measures by the scenarios."""
    scenarios = [name for name in SCENARIOS if name in means.index]
    pooled = (
        means.groupby("scenario").mean().assign(participants="all").set_index("participants", append=True)
    )

    def alarms(source, measures):
        return [
            (source, name, f"{label} ({100 * rate:g})", ".0%", 2 * rate)
            for name, (label, rate) in measures.items()
        ]

    sections = {
        "Null score less chance": [
            (means, *named, "z.3f", FURTHEST_FROM_CHANCE) for named in NULL_SCORES.items()
        ],
        "False alarms, %": alarms(means, FALSE_ALARMS) + alarms(pooled, FAMILY_ALARMS),
        "Power, %": [(means, *named, ".0%", 1) for named in POWERS.items()],
    }
    rows = []
    for title, measures in sections.items():
        rows.append([f"*{title}*", *[""] * len(scenarios)])
        rows += [
            [label, *(cell(source[name][scenario], form, limit) for scenario in scenarios)]
            for source, name, label, form, limit in measures
            if name in source and source[name].notna().any()
        ]
    return markdown(["", *scenarios], rows)


def shortfalls(means):
    """Rows for a table of the cells that fall short."""
    pooled = means.groupby(["analysis", "scenario"]).mean().assign(participants="all")
    limits = [
        *(
            (means, name, f"null score: {label}", "z.3f", FURTHEST_FROM_CHANCE)
            for name, label in NULL_SCORES.items()
        ),
        *((means, name, label, ".0%", 2 * rate) for name, (label, rate) in FALSE_ALARMS.items()),
        *(
            (pooled.set_index("participants", append=True), name, label, ".0%", 2 * rate)
            for name, (label, rate) in FAMILY_ALARMS.items()
        ),
    ]
    for analysis in HEADLINES:
        for source, name, label, form, limit in limits:
            values = source[name][analysis]
            if len(short := values[values.abs().round(9) > limit]):
                places = [
                    f"{scenario} ({', '.join(map(str, own.index.get_level_values('participants')))})"
                    for scenario, own in short.groupby("scenario")
                ]
                worst = format(max(short, key=abs), form).replace("-", "−")
                yield [f"`{analysis}`", label, worst, "; ".join(places)]


def print_tables(now, earlier=None):
    means, analyses = cell_means(now), list(HEADLINES)
    fewest = now.groupby(["analysis", "scenario", "participants"]).size().min()
    thorough = (
        now.dropna(subset="family permutation").groupby(["analysis", "scenario", "participants"]).size().min()
    )
    print(
        f"Each cell has at least {DRAWS * fewest} simulations, with {fewest} brains. Those that permute, go beyond a "
        f"control,\nsweep layers or read `shuffled` have {DRAWS * thorough}, with {thorough} brains.\n"
    )
    print("### Cells that fall short\n")
    print(
        markdown(["Analysis", "Measure", "Worst", "Scenario (participants)"], shortfalls(means)), end="\n\n"
    )
    for analysis in analyses:
        print(f"### `{analysis}`", table_of(means.loc[analysis]), sep="\n\n", end="\n\n")
    if earlier is not None:
        keys = ["seed", "scenario", "analysis", "participants"]
        both = now[keys].merge(earlier[keys])
        means, before = cell_means(now.merge(both)), cell_means(earlier.merge(both))
        count = DRAWS * both.groupby(keys[1:]).size().min()
        print(f"### Power beside 0.1.0\n\nOn the same independent data, in at least {count} simulations.\n")
        rows = [
            [
                label,
                *(
                    cell(own[name][analysis, "independent"], ".0%")
                    for analysis in analyses
                    for own in (means, before)
                ),
            ]
            for name, label in POWERS.items()
            if name in before
        ]
        print(
            markdown(["Power, %", *(text for name in analyses for text in (f"`{name}`", "0.1.0"))], rows),
            end="\n\n",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["run", "tables"])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--simulations", type=int, default=300)
    parser.add_argument(
        "--thorough", type=int, default=300, help="how many also permute, and go beyond controls"
    )
    parser.add_argument("--scenarios", nargs="+", choices=list(SCENARIOS), default=list(SCENARIOS))
    parser.add_argument("--analyses", nargs="+", choices=list(HEADLINES), default=list(HEADLINES))
    given = parser.parse_args()
    if given.job == "run":
        run(given.files[0], given.simulations, given.thorough, given.scenarios, given.analyses)
    else:
        print_tables(*map(read, given.files))
