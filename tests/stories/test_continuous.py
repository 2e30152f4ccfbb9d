import json

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import zscore
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, PredefinedSplit

from arcuate import InputError, decode, encode, read_brain, read_words, save, simulate_brain
from arcuate.analyses.brain.arranging import arranged
from arcuate.analyses.brain.encode.options import EncodeOptions
from arcuate.analyses.inputs import Inputs

QUICK = {"controls": "none"}


def noise(shape, seed=0, memory=0.0):
    return lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=shape), axis=0)


def resampled(words, vectors, times, tr, delays):
    """Lanczos resampling, one sample and word at a time."""
    middles = (words.onset + words.offset).to_numpy() / 2
    columns = []
    for delay in delays:
        weights = np.zeros((len(times), len(middles)))
        for (row, column), _ in np.ndenumerate(weights):
            if abs(x := (times[row] - delay - middles[column]) / tr) < 3:
                weights[row, column] = (
                    3 * np.sin(np.pi * x) * np.sin(np.pi * x / 3) / (np.pi * x) ** 2 if x else 1
                )
        columns.append(weights @ vectors)
    return np.hstack(columns)


def without_drift(values, tr):
    rows = np.arange(len(values))
    weights = np.polynomial.polynomial.polyfit(rows, values, 1 + int(len(values) * tr // 150))
    return values - np.polynomial.polynomial.polyval(rows, weights).T


def samples_of(brain, features, **options):
    return arranged(Inputs.of_features(features, brain), EncodeOptions(**options))


def test_resampled_features_equal_an_independent_computation(story):
    words, features = story(120, ["a", "b"])
    brain = read_brain(
        {"p": {"a": noise((40, 2)), "b": noise((45, 2), 1)}}, words, tr=1.5, start={"b": -4.25}
    )

    inputs = samples_of(brain, features, delays=[1, 4.5])

    for name, start in [("a", 0), ("b", -4.25)]:
        own, rows = (words.story == name).to_numpy(), (inputs.stimuli.story == name).to_numpy()
        middles, times = (words.onset + words.offset)[own] / 2, start + 1.5 * np.arange(60)
        times = times[(times >= middles.min() + 4.5) & (times <= middles.max() + 1)]
        np.testing.assert_allclose(inputs.stimuli.time[rows], times)
        expected = resampled(words[own], features.values[own], times, 1.5, [1, 4.5])
        np.testing.assert_allclose(inputs.features().vectors(0)[rows], expected, atol=1e-9)


def test_an_impulse_peaks_after_its_delay_and_stays_in_its_story():
    table = pd.DataFrame({"word": "x", "onset": np.arange(0.0, 40)}).merge(
        pd.DataFrame({"story": ["a", "b"]}), how="cross"
    )
    words = read_words(table.sort_values(["story", "onset"]))
    impulses = ((words.story == "a") & words.onset.isin([6, 39])).to_numpy(float)
    brain = read_brain({"p": {"a": noise((25, 1)), "b": noise((25, 1))}}, words, tr=2)

    inputs = samples_of(brain, impulses[:, None], delays=4)

    values = pd.Series(
        inputs.features().vectors(0)[:, 0], pd.MultiIndex.from_frame(inputs.stimuli[["story", "time"]])
    )
    assert values.idxmax() == ("a", 10)
    assert not values["b"].any()


def test_scores_equal_scikit_learn_with_a_gap(story):
    words, features = story(400)
    brain = simulate_brain(features, participants=1, voxels=3, noise=1, tr=2)
    result = encode(brain, features, alphas=[30], gap=3, **QUICK)

    times = samples_of(brain, features).stimuli.time.to_numpy()
    x = zscore(resampled(words, features.values, times, 2, [2, 4, 6, 8]))
    y, expected = without_drift(brain["simulated-1"].values[(times / 2).astype(int)], 2), 0
    for train, test in KFold(8).split(x):
        train = train[(train < test[0] - 3) | (train > test[-1] + 3)]
        predicted = Ridge(30).fit(x[train], y[train]).predict(x[test])
        expected += (zscore(predicted) * zscore(y[test])).sum(axis=0) / len(x)
    np.testing.assert_allclose(result.voxels.r, expected, atol=1e-4)


@pytest.mark.parametrize("delay", [3, 7])
def test_a_simulated_story_gives_back_its_delay(delay, story):
    _, features = story(900)
    brain = simulate_brain(features, participants=2, voxels=10, noise=1, tr=1, delay=delay)

    scores = {one: encode(brain, features, delays=one, **QUICK).summary.r.item() for one in range(1, 10, 2)}

    assert max(scores, key=scores.get) == delay


def test_recordings_shifted_in_time_score_null(story):
    _, features = story(1200)
    brain = simulate_brain(features, participants=4, voxels=20, noise=0.5, tr=1.5)
    shifted = {name: own.copy(data=np.roll(own.values, 100, axis=0)) for name, own in brain.items()}

    assert encode(dict(brain), features, **QUICK).summary.r.item() > 0.7
    null = encode(shifted, features, **QUICK).summary
    assert null.r_low.item() < 0 < null.r_high.item()


@pytest.mark.parametrize("options", [{}, {"test": "c"}, {"lags": [4]}], ids=str)
def test_a_drift_that_recurs_in_every_run_scores_null(options, story):
    words, features = story(500, ["a", "b", "c"])
    features[:, 0] = words.position / 100
    drift = np.linspace(-2, 2, 130)[:, None] * noise(30)
    runs = {name: drift + noise((130, 30), seed + 1) for seed, name in enumerate("abc")}

    kept, lost = (
        encode(
            read_brain({"p": runs}, words, tr=1.5, centre_runs=centre), features, **options, **QUICK
        ).summary.r.item()
        for centre in (False, True)
    )

    assert kept > 0.15
    assert abs(lost) < 0.06


def test_a_long_run_with_lost_samples_loses_a_drift_of_higher_degree(story):
    words, features = story(1000)
    values = noise((190, 3))
    values[:, 2], values[50:53] = np.arange(190) ** 3, np.nan

    inputs = samples_of(read_brain({"p": values}, words, tr=2), features)

    rows = (inputs.stimuli.time / 2).astype(int).to_numpy()
    seen = ~np.isnan(values[rows, 0])
    powers, own = np.vander(rows[seen] / 100, 4), values[rows[seen], :2]
    expected = zscore(own - LinearRegression().fit(powers, own).predict(powers))
    np.testing.assert_allclose(inputs.brain["p"].values[seen, :2], expected, atol=1e-5)
    assert not inputs.brain["p"].values[seen, 2].any()


def test_features_with_other_times_than_the_responses_words_are_refused(story, spoken):
    _, features = story(200)
    table = spoken(200)
    corrected = read_words(table.assign(onset=table.onset + 6, offset=table.offset + 6))

    with pytest.raises(InputError, match=r'onset of "tale\.1" is 3\.\d+ s in the features, but 9\.'):
        encode(read_brain({"p": noise((45, 3))}, corrected, tr=2), features)


def test_durations_in_another_unit_than_the_onsets_are_refused(spoken):
    table, recording = spoken(200).drop(columns="offset").assign(duration=140), {"p": noise((45, 3))}

    with pytest.raises(InputError, match="each lasts about 140 s"):
        read_brain(recording, read_words(table), tr=2)
    words = read_brain(recording, read_words(table, offset="none"), tr=2).stimuli
    assert words.offset.tolist() == table.onset.tolist()


def test_a_copy_of_a_run_is_no_repetition(story, tmp_path):
    words, features = story(200)
    for run in (1, 2):
        np.save(tmp_path / f"S1_tale_run-{run}.npy", noise((45, 3)))

    with pytest.raises(InputError, match=r"identical values .*run-1.*run-2"):
        encode(read_brain(tmp_path, words, tr=2), features)


@pytest.mark.parametrize("names", [["S1/a", "S1/b"], ["S1_a_run1", "S1_a_run2"]])
def test_several_recordings_ask_for_the_interval_or_the_words_that_they_lack(names, story, tmp_path):
    words, _ = story(200, ["a", "b"] if "S1/b" in names else ["a"])
    for seed, name in enumerate(names):
        (path := tmp_path / f"{name}.npy").parent.mkdir(exist_ok=True)
        np.save(path, noise((45, 3), seed))

    with pytest.raises(InputError, match="time between the samples"):
        read_brain(tmp_path, words)
    with pytest.raises(InputError, match="the words and their times are needed"):
        read_brain(tmp_path, tr=2)


def test_the_papers_protocol_deals_only_whole_stories(story):
    words, features = story(150, list("abcd"))
    brain = read_brain({"p": {name: noise((30, 6), seed) for seed, name in enumerate("abcd")}}, words, tr=2)

    with pytest.raises(InputError, match="would deal single words or samples"):
        decode(brain, features, protocol="paper", cv=3, **QUICK)
    result = decode(brain, features, protocol="paper", cv=3, groups="story", **QUICK)
    assert not result.participants.splits_groups.any()


def test_runs_are_standardised_apart_and_whole_stories_held_out(story):
    names = list("abcde")
    words, features = story(150, names)
    runs = {name: noise((45, 6), seed) for seed, name in enumerate(names)}
    scaled = {
        name: 1000 * number + (number + 1) * values for number, (name, values) in enumerate(runs.items())
    }

    plain, other = (
        encode(read_brain({"p": own}, words, tr=1.5), features, **QUICK) for own in (runs, scaled)
    )

    np.testing.assert_allclose(plain.voxels.r, other.voxels.r, atol=1e-3)
    assert plain.participants[["folds", "n_folds"]].to_numpy().tolist() == [["stories", 5]]


def test_one_story_under_two_names_is_never_trained_on_for_its_copy(spoken):
    table = spoken(200, ["a", "b", "c", "d"])
    words = read_words(pd.concat([table, table[table.story == "a"].assign(story="again")]))
    rng = np.random.default_rng(0)
    features = rng.normal(size=(800, 40))[np.r_[:800, :200]]
    runs = {name: noise((60, 30), seed) for seed, name in enumerate("abcd")}

    result = encode(
        read_brain({"p": runs | {"again": runs["a"] + 0.1 * noise((60, 30), 9)}}, words, tr=1.5),
        features,
        **QUICK,
    )

    assert abs(result.summary.r.item()) < 0.05


def test_a_repeated_test_story_gives_the_ceiling(story, tmp_path):
    words, features = story(600, ["train1", "train2", "held"])
    signal = simulate_brain(features, participants=1, voxels=40, noise=0, tr=2)["simulated-1"]
    for seed, (name, run) in enumerate([("train1", 1), ("train2", 1), ("held", 1), ("held", 2)]):
        own = signal.values[signal.story.values == name]
        np.save(tmp_path / f"S1_{name}_run-{run}.npy", own + noise(own.shape, seed))

    result = encode(read_brain(tmp_path, words, tr=2), features, test="held", **QUICK)

    assert result.participants.n_folds.item() == 1
    assert result.summary.ceiling.item() == pytest.approx(np.sqrt(2 / 3), abs=0.04)
    assert result.summary.r_normalised.item() == pytest.approx(0.95, abs=0.08)


@pytest.mark.parametrize("analysis", [encode, decode])
def test_held_out_rows_equal_scikit_learn(analysis, labelled):
    x, y = noise((90, 5)), noise((90, 5)) @ noise((5, 7), 1) + 3 * noise((90, 7), 2)
    tested = np.arange(90) >= 70
    features = labelled(x, split=np.where(tested, "test", "train"))
    ways = [
        {"test": "split=test"},
        {"test": tested},
        {"test": features.stimulus.values[70:]},
        {"cv": PredefinedSplit(tested - 1)},
    ]
    scores = [
        analysis(y, features, alphas=[5], standardize=False, gap=0, **way, **QUICK).scores for way in ways
    ]

    source, target = (x, y) if analysis is encode else (y, x)
    predicted = Ridge(5).fit(source[:70], target[:70]).predict(source[70:])
    if analysis is encode:
        expected, metric = (zscore(predicted) * zscore(target[70:])).mean(), "r"
    else:
        expected, metric = ((predicted - target[70:]) ** 2).mean(), "mse"
    np.testing.assert_allclose([one[metric].item() for one in scores], expected, rtol=1e-4)


def test_the_average_is_that_of_standardised_listeners_and_agreement_is_with_the_others(story):
    words, features = story(400)
    brain = simulate_brain(features, participants=1, voxels=4, noise=0, tr=2)["simulated-1"].values
    people = {f"p{seed}": (seed + 1) * (brain + noise(brain.shape, seed)) for seed in range(4)}
    read = read_brain(people, words, tr=2)
    rows = (samples_of(read, features).stimuli.time / 2).astype(int)
    each = np.array([zscore(without_drift(own[rows], 2)) for own in people.values()])

    mean = samples_of(read, features, average=True).brain["average"]
    agreement = encode(read, features, **QUICK).participants.agreement

    np.testing.assert_allclose(mean, each.mean(axis=0), atol=1e-5)
    expected = [(own * zscore(each.sum(axis=0) - own)).mean() for own in each]
    np.testing.assert_allclose(agreement, expected, atol=1e-4)


def fmriprep(folder, stories, *, tr=2.0):
    """Simulated output, in which every voxel follows the motion."""
    made = {}
    for seed, name in enumerate(stories):
        stem = folder / "sub-01" / "func" / f"sub-01_task-{name}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        motion = noise((40, 2), seed)
        made[name] = motion, 500 + noise((3, 3, 2, 40), 5 + seed) + 20 * motion[:, 0]
        image = nibabel.Nifti1Image(made[name][1].astype(np.float32), np.eye(4))
        image.header.set_xyzt_units("mm", "sec")
        image.header.set_zooms((1, 1, 1, tr))
        image.to_filename(f"{stem}_space-MNI_desc-preproc_bold.nii.gz")
        mask = (np.arange(18) < 9).reshape((3, 3, 2), order="F").astype(np.uint8)
        nibabel.Nifti1Image(mask, np.eye(4)).to_filename(f"{stem}_space-MNI_desc-brain_mask.nii.gz")
        table = pd.DataFrame(
            {"trans_x": motion[:, 0], "cosine00": motion[:, 1], "dvars": [np.nan, *range(39)]}
        )
        table.to_csv(f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False, na_rep="n/a")
    return made


def test_fmriprep_output_needs_no_options(story, tmp_path):
    words, features = story(150, ["pie", "tunnel"])
    made = fmriprep(tmp_path / "in", ["pie", "rest", "tunnel"])

    brain = read_brain(tmp_path / "in", words)

    responses = brain["sub-01"]
    assert responses.shape == (80, 9)
    assert responses.time.values[:2].tolist() == [0, 2]
    motion, volumes = made["tunnel"]
    expected = volumes[1, 0, 0] - LinearRegression().fit(motion, volumes[1, 0, 0]).predict(motion)
    np.testing.assert_allclose(responses.values[responses.story.values == "tunnel", 1], expected, atol=1e-3)
    assert "task-rest" in "".join(brain.attrs["account"])
    save(encode(brain, features, cv=3, **QUICK), tmp_path / "out")
    assert list((tmp_path / "out" / "maps").iterdir())


def test_a_sidecar_gives_the_timing_and_must_agree_with_the_header(story, tmp_path):
    words, _ = story(150, ["pie"])
    fmriprep(tmp_path, ["pie"], tr=1)
    (tmp_path / "task-pie_bold.json").write_text(json.dumps({"RepetitionTime": 1.8, "StartTime": 0.9}))

    assert read_brain(tmp_path, words)["sub-01"].time.values[:2].tolist() == [0.9, 2.7]
    with pytest.raises(InputError, match=r"2 s by .* and 1\.8 s by its sidecar"):
        read_brain(tmp_path, words, tr=2)


def test_two_spaces_of_one_run_are_no_repetitions(story, tmp_path):
    fmriprep(tmp_path, ["pie"])
    (image,) = tmp_path.rglob("*bold.nii.gz")
    image.with_name(image.name.replace("MNI", "T1w")).write_bytes(image.read_bytes())
    with pytest.raises(InputError, match="two versions"):
        read_brain(tmp_path, story(150, ["pie"])[0])


def test_real_confounds_are_read(real_data, story, tmp_path):
    table = (real_data / "formats/fmriprep/test-v21_desc-confounds_timeseries.tsv").read_text()
    (tmp_path / "sub-1_desc-confounds_timeseries.tsv").write_text(table)
    confounds = pd.read_csv(tmp_path / "sub-1_desc-confounds_timeseries.tsv", sep="\t")
    np.save(tmp_path / "sub-1_bold.npy", noise((len(confounds), 2)))

    cleaned = read_brain(tmp_path, story(20)[0], tr=2)["sub-1"].values

    assert np.abs(zscore(confounds.rot_z) @ cleaned).max() < 1e-6


LAYOUTS = {
    "names": lambda person, story: f"{person}_{story}.npy",
    "folders of people": lambda person, story: f"{person}/story-{story}.npy",
    "folders of stories": lambda person, story: f"{story}/{person}.npy",
}


@pytest.mark.parametrize("stories", [["pie", "pie2"], ["1", "2"]])
@pytest.mark.parametrize("layout", [*LAYOUTS, "npz", "table"])
def test_every_layout_gives_each_participant_each_story(layout, stories, story, tmp_path):
    words, _ = story(60, stories)
    runs = {
        person: {name: noise((20 + n, 3), [k, n]) for n, name in enumerate(stories)}
        for k, person in enumerate(["S1", "S2"])
    }
    for person, own in runs.items():
        if layout == "npz":
            np.savez(tmp_path / person, **own)
        elif layout == "table":
            parts = [
                pd.DataFrame(one, columns=list("xyz")).assign(story=name, time=np.arange(len(one)) * 2.0)
                for name, one in own.items()
            ]
            pd.concat(parts).to_csv(tmp_path / f"{person}.csv", index=False)
        for name, values in own.items() if layout in LAYOUTS else []:
            (path := tmp_path / LAYOUTS[layout](person, name)).parent.mkdir(exist_ok=True)
            np.save(path, values)

    brain = read_brain(tmp_path, words, tr=None if layout == "table" else 2)

    assert list(brain) == ["S1", "S2"]
    for name in stories:
        np.testing.assert_allclose(brain["S2"].values[brain["S2"].story.values == name], runs["S2"][name])


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda table: table, [], "--tr 1.5"),
        (lambda table: table, ["--tr", 1500], "milliseconds"),
        (lambda table: table, ["--tr", 0.5], "last word"),
        (lambda table: table.assign(onset=table.onset * 1000), ["--tr", 2], "milliseconds or in samples"),
        (lambda table: table[::-1], ["--tr", 2], "out of order"),
        (lambda table: table[["word"]], ["--tr", 2], "needs the time of each word"),
        (
            lambda table: pd.concat([table, table.assign(story="other")]),
            ["--tr", 2],
            '"other" has no recording',
        ),
        (lambda table: table, ["--tr", 2, "--shuffle"], "single words or samples"),
        (lambda table: table, ["--tr", 2, "--test", "nope"], 'names "nope"'),
        (lambda table: table, ["--tr", 2, "--delays", 4000], "milliseconds"),
        (lambda table: table, ["--tr", 2, "--delays", 4, "--lags", 4], "--delays are for"),
        (lambda table: table, ["--tr", 2, "--spillover", 1], "--spillover"),
    ],
)
def test_bad_input_is_refused_before_any_model_loads(change, flags, message, spoken, command, tmp_path):
    change(spoken(200)).to_csv(tmp_path / "words.csv", index=False)
    np.save(tmp_path / "S1_tale.npy", noise((45, 3)))
    # This model cannot be loaded.
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text('{"model_type": "gpt2"}')
    (tmp_path / "model" / "model.safetensors").write_text("damaged")

    done = command(
        "encode",
        "--words",
        tmp_path / "words.csv",
        "--brain",
        tmp_path / "S1_tale.npy",
        "--model",
        tmp_path / "model",
        *flags,
    )

    assert done.status != 0
    assert message in " ".join(done.err.split())


def test_inspect_shows_the_words_against_the_recording(spoken, command, tmp_path):
    spoken(200).to_csv(tmp_path / "words.csv", index=False)
    np.save(tmp_path / "S1.npy", noise((30, 3)))

    done = command("inspect", tmp_path / "S1.npy", "--words", tmp_path / "words.csv", "--tr", 2)

    assert "0 to 60.0" in done.out
    assert "=====!!!" in done.out
