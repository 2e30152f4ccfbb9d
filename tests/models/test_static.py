import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from arcuate import InputError
from arcuate.api.embedding import embed

LINES = [
    "the 1 0",
    "at name@domain.com 9 9",
    "at 0 2",
    "Paris 4 4",
    "paris 6 6",
    "u.s. 8 0",
    "is 2 2",
    "n't 4 0",
    ". 7 7",
]
GLOVE = "\n".join(LINES) + "\n"


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "glove.txt").write_text(GLOVE)
    return tmp_path / "glove.txt"


def test_a_sentence_is_the_mean_of_the_words_found(glove):
    features = embed(glove, ["The zebra, at Paris .", "PARIS", "(U.S.)", "isn’t", "the-at"])
    np.testing.assert_allclose(features, [[5 / 3, 2], [6, 6], [8, 0], [3, 1], [0.5, 1]], rtol=1e-6)
    assert features.attrs["coverage"] == 7 / 8
    assert "zebra" in features.attrs["note"]


def test_the_noun_after_an_elided_article_is_found(tmp_path):
    (tmp_path / "fr.txt").write_text("l 9 9\neau 1 0\nd' 0 3\nacqua 2 2\narc-en-ciel 5 0\nciel 7 7\n's 4 4\n")
    words = ["l'eau", "L’eau,", "d'eau", "dell'acqua", "l'arc-en-ciel", "d'azur", "zebra's"]
    expected = [[1, 0], [1, 0], [0.5, 1.5], [2, 2], [5, 0], [np.nan] * 2, [np.nan] * 2]
    np.testing.assert_array_equal(embed(tmp_path / "fr.txt", words, level="word"), expected)


def test_an_unspaced_sentence_is_refused_but_a_long_word_is_not(tmp_path):
    (tmp_path / "zh.txt").write_text("小猫 1 0\n蝴蝶 0 1\n中华人民共和国 2 2\nok 3 3\n", encoding="utf-8")
    np.testing.assert_array_equal(embed(tmp_path / "zh.txt", ["小猫 追 蝴蝶 。"]), [[0.5, 0.5]])
    np.testing.assert_array_equal(embed(tmp_path / "zh.txt", ["中华人民共和国"]), [[2, 2]])
    with pytest.raises(InputError, match=r'"row-1".*without spaces'):
        embed(tmp_path / "zh.txt", ["小猫在院子里追蝴蝶 ok"])


def test_options_for_transformers_are_ignored(glove):
    features = embed(glove, ["the"], layers="all", pooling=["cls", "last"], context=2)
    assert (features.dims, features.model, features.pooling) == (("stimulus", "unit"), "glove.txt", "mean")
    assert "layer" not in features.coords


def test_an_unknown_word_has_no_vector_and_a_text_of_them_is_refused(glove):
    np.testing.assert_array_equal(embed(glove, ["the zebra ."], level="word"), [[1, 0], [np.nan] * 2, [7, 7]])
    with pytest.raises(InputError, match='any word of "row-2"'):
        embed(glove, ["the", "Zebra."])


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("word2vec.vec", ("9 2\n" + GLOVE.replace("\n", " \n")).encode()),
        ("windows.TXT", GLOVE.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("tabs.tsv", GLOVE.replace(" ", "\t").encode()),
        ("glove.txt.gz", gzip.compress(GLOVE.encode())),
    ],
    ids=["word2vec", "windows", "tabs", "gzip"],
)
def test_other_forms_give_the_same_vectors(name, contents, tmp_path):
    (tmp_path / name).write_bytes(contents)
    np.testing.assert_array_equal(embed(tmp_path / name, ["the", "at"]), [[1, 0], [0, 2]])


def test_an_archive_of_several_files_needs_one_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("2d.txt", GLOVE)
    np.testing.assert_array_equal(embed(tmp_path / "glove.zip", ["the"]), [[1, 0]])
    with zipfile.ZipFile(tmp_path / "glove.zip", "a") as archive:
        archive.writestr("3d.txt", "the 1 2 3")
    np.testing.assert_array_equal(embed(tmp_path / "glove.zip" / "3d.txt", ["the"]), [[1, 2, 3]])
    with pytest.raises(InputError, match=r'"2d\.txt", "3d\.txt"\. Name one'):
        embed(tmp_path / "glove.zip", ["the"])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"a 1 2\nthe 1", 'Line 2 .*"the"'),
        (b"a 1 2\nthe 1 nan", "finite"),
        (b"", "Line 1"),
        (b"2 2\nthe \x80\x01", "Line 2"),
    ],
)
def test_a_damaged_file_is_refused_by_line(contents, message, glove):
    glove.write_bytes(contents)
    with pytest.raises(InputError, match=message):
        embed(glove, ["the"])


def test_static_vectors_load_no_torch(glove):
    code = "import sys; from arcuate.api.embedding import embed; embed(sys.argv[1], ['the']); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules", glove], check=True)
