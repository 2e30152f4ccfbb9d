import numpy as np
import pandas as pd
import pytest
import wordfreq

from arcuate import InputError, control_features, embed, encode, read_brain, read_words, surprisal


@pytest.fixture
def reading(spoken):
    """Simulated reading times of three readers, who skip a fifth of the words, and the features behind them."""
    rng = np.random.default_rng(0)
    table = spoken(400)[["story", "word"]].assign(
        sentence=np.arange(400) // 10, position=np.arange(400) % 10 + 1
    )
    features = rng.normal(size=(400, 3))
    for reader in ("sub-01", "sub-02", "sub-03"):
        table[reader] = (300 + 30 * features[:, 0] + 20 * rng.normal(size=400)).astype(int) * (
            rng.random(400) > 0.2
        )
    return table, features


@pytest.mark.parametrize("shape", ["wide", "long", "long without skips"])
def test_skipped_words_are_left_out_for_that_reader_alone(shape, reading, tmp_path):
    table, features = reading
    long = table.melt(["story", "sentence", "position", "word"], var_name="subject", value_name="rt").sample(
        frac=1, random_state=0
    )
    {"wide": table, "long": long, "long without skips": long[long.rt > 0]}[shape].to_csv(
        tmp_path / "rt.csv", index=False
    )
    table.iloc[:, :4].to_csv(tmp_path / "words.csv", index=False)

    brain = read_brain(
        tmp_path / "rt.csv", read_words(tmp_path / ("rt.csv" if shape == "wide" else "words.csv"))
    )
    result = encode(brain, features)

    np.testing.assert_array_equal(brain["sub-02"].values[:, 0], table["sub-02"].replace(0, np.nan))
    people = result.participants.set_index("participant")
    assert people.n_stimuli.to_dict() == (table.filter(like="sub") > 0).sum().to_dict()
    assert set(people.groups) == {"sentence"}
    assert not people.splits_groups.any()
    assert result.summary.r.item() > 0.75


@pytest.mark.parametrize(("name", "mark"), [("rt.csv", -1), ("rt.csv", -99), ("rt.csv.gz", 0), (None, 0)])
def test_a_skip_is_known_by_any_code_and_in_any_container(name, mark, reading, tmp_path):
    table, _ = reading
    times = table["sub-01"].replace(0, mark)
    if name:
        table.iloc[:, :4].assign(rt=times).to_csv(tmp_path / name, index=False)

    (responses,) = read_brain(
        tmp_path / name if name else times.to_numpy()[:, None], read_words(table.iloc[:, :4])
    ).values()

    np.testing.assert_array_equal(responses.values[:, 0], table["sub-01"].replace(0, np.nan))


def test_residual_times_keep_their_negative_values(reading):
    table, _ = reading
    residuals = table["sub-01"].replace(0, 300).to_numpy()[:, None] - 250
    residuals[residuals > 0] += 100

    brain = read_brain({"p": residuals}, read_words(table.iloc[:, :4]))

    np.testing.assert_array_equal(brain["p"], residuals)


def test_words_at_their_positions_may_lack_case_and_punctuation(reading, tmp_path):
    table, _ = reading
    written = table.word.mask(table.position == 1, table.word.str.title()).mask(
        table.position == 10, table.word + "?"
    )
    words = read_words(table.iloc[:, :4].assign(word=written))
    table.to_csv(tmp_path / "bare.csv", index=False)
    table.assign(word=np.roll(table.word, 1)).to_csv(tmp_path / "other.csv", index=False)

    brain = read_brain(tmp_path / "bare.csv", words)

    np.testing.assert_array_equal(brain["sub-02"].values[:, 0], table["sub-02"].replace(0, np.nan))
    with pytest.raises(InputError, match=r'disagree on the text.*right files, pass ignore="word"'):
        read_brain(tmp_path / "other.csv", words)


def test_counts_keep_their_zeros(reading, tmp_path):
    table, _ = reading
    table.iloc[:, :4].assign(spikes=np.arange(400) % 4).to_csv(tmp_path / "units.csv", index=False)
    words = read_words(tmp_path / "units.csv")

    assert np.isfinite(read_brain(tmp_path / "units.csv", words)["units"]).all()
    assert np.isnan(read_brain(tmp_path / "units.csv", words, zeros="skips")["units"]).sum() == 100


def test_responses_that_know_only_their_sentence_score_null(reading):
    table, _ = reading
    words, rng = read_words(table.iloc[:, :4]), np.random.default_rng(1)

    def of_sentence(width):
        return rng.normal(size=(40, width))[table.sentence] + 0.3 * rng.normal(size=(400, width))

    summary = encode(read_brain(of_sentence(50), words), of_sentence(60)).summary

    assert abs(summary.r.item()) < 0.1


def test_responses_to_sentences_are_refused(reading, tmp_path):
    table, _ = reading
    sentences = (
        table.groupby("sentence").word.agg(" ".join).to_frame("text").assign(left=np.linspace(0, 1, 40))
    )
    sentences.to_csv(tmp_path / "p.csv", index=False)
    with pytest.raises(InputError, match="a row for each sentence, but the stimuli are words"):
        read_brain(tmp_path / "p.csv", read_words(table))


def test_controls_have_the_previous_words_values_also_of_those_that_have_no_row():
    table = pd.DataFrame(
        {"sentence": "Nobody saw a yellow dog.", "position": [3, 4, 5], "word": ["a", "yellow", "dog."]}
    )
    controls = control_features(read_words(table), ["length", "frequency"], language="en", spillover=2)

    assert controls["length"].values[:, ::2].tolist() == [[1, 3, 6], [6, 1, 3], [3, 6, 1]]
    assert controls["frequency"].values[0].tolist() == [
        wordfreq.zipf_frequency(word, "en") for word in ("a", "saw", "nobody")
    ]


GPT2 = "openai-community/gpt2"


@pytest.mark.parametrize(("flags", "model", "rate"), [([], 0.08, 0.06), (["--average"], 0.31, 0.18)])
def test_pieman(flags, model, rate, real_data, command, tmp_path):
    folder = real_data / "brain" / "pieman"
    columns = np.array([50, 54, 61, 63, 65, 90, 183, 191, 197, 225]) - 1
    inputs = [
        "--words",
        folder / "words.csv",
        "--brain",
        folder / "responses",
        "--tr",
        1.5,
        "--columns",
        *columns,
    ]

    assert (
        command("encode", *inputs, "--model", GPT2, "--layers", 8, *flags, "--out", tmp_path / "out").status
        == 0
    )

    assert pd.read_csv(tmp_path / "out" / "summary.csv").r.item() == pytest.approx(model, abs=0.02)
    assert pd.read_csv(tmp_path / "out" / "controls.csv").r[0] == pytest.approx(rate, abs=0.02)


def test_the_n400(real_data):
    path = real_data / "brain" / "frank-erp" / "all_measures.csv"
    words = read_words(path, sentence="sent_id", order="context_length")

    features = {str(kept): embed(GPT2, words, layers=8, punctuation=kept) for kept in (False, True)}

    result = encode(read_brain(path, words, columns=["N400"]), features)

    # From plain transformers, scikit-learn's RidgeCV and GroupKFold. A full stop marks the last word's large N400.
    assert list(result.summary.r) == pytest.approx([0.486, 0.551], abs=0.02)


def test_natural_stories(real_data):
    words = surprisal(
        GPT2, read_words(real_data / "reading/natural-stories/wordinfo.tsv", story="item", order="zone")
    ).words

    assert words.surprisal.mean() == pytest.approx(3.65, abs=0.01)
    assert words.surprisal.corr(words.meanItemRT) == pytest.approx(0.31, abs=0.02)
