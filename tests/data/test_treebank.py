import conllu
import pytest

from arcuate import InputError
from arcuate.data.treebank import read_treebank


def line(number, form, head="_", upos="X", misc="_"):
    return f"{number}\t{form}\t_\t{upos}\t_\t_\t{head}\tdep\t_\t{misc}"


GOOD = [
    "# sent_id = first",
    line(1, "I", 4),
    line("2-3", "don't"),
    line(2, "do", 4),
    line(3, "n't", 4),
    line("3.1", "really"),
    line(4, "know", 0, misc="SpaceAfter=No"),
    line(5, ".", 4, upos="PUNCT"),
    "",
    "# newdoc id = next",
    line("1-2", "Du"),
    line(1, "De", 3),
    line(2, "le", 3),
    line(3, "café", 0),
]


def saved(tmp_path, lines, ending="\n", encoding="utf-8"):
    path = tmp_path / "bank.conllu"
    path.write_bytes(ending.join(lines).encode(encoding))
    return path


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), (" \n", "utf-8")])
def test_ranges_and_empty_nodes_are_not_words_and_text_is_spaced_as_written(tmp_path, ending, encoding):
    english, french = read_treebank(saved(tmp_path, GOOD, ending, encoding))

    assert (english.id, english.text, english.heads) == ("first", "I don't know.", (4, 4, 4, 0, 4))
    assert [english.text[start:end] for start, end in english.spans] == ["I", "do", "n't", "know", "."]
    assert english.is_punctuation == [False, False, False, False, True]
    assert (french.id, french.text, french.forms) == ("2", "Du café", ("De", "le", "café"))
    assert (english.document, french.document) == (0, 1)
    assert french.spans == ((0, 2), (0, 2), (3, 7))


@pytest.mark.parametrize(
    ("words", "number", "cause"),
    [
        ([line(1, "a", 0), line(2, "b", 3), line(3, "c", 2)], 3, "cycle"),
        ([line(1, "a", 2), line(2, "b", 1)], 2, "cycle"),
        ([line(1, "a", 0), line(2, "b", 2)], 3, "cycle"),
        ([line(1, "a", 0), line(2, "b", 0)], 3, "2 roots"),
        ([line(1, "a", 0), line(2, "b", 3)], 3, "from 0 to 2"),
        ([line(1, "a", 0), line(2, "b", -1)], 3, "from 0 to 2"),
        ([line(1, "a"), line(2, "b")], 2, "from 0 to 2"),
        ([line(1, "a", 0), line(2, "b", 1).replace("\t", "  ")], 3, "tabs, not spaces"),
        ([line(1, "a", 0), line(1, "b", 0)], 3, "blank line between sentences"),
        ([line("1-3", "ab"), line(1, "a", 0), line(2, "b", 1)], 2, "range 1-3"),
    ],
)
def test_a_bad_sentence_is_named_with_its_file_and_line(tmp_path, words, number, cause):
    with pytest.raises(InputError, match=f'bank.conllu, line {number}, sentence "s7": .*{cause}'):
        read_treebank(saved(tmp_path, ["# sent_id = s7", *words]))


def test_files_that_are_not_treebanks_are_refused(tmp_path):
    with pytest.raises(InputError, match="no sentences"):
        read_treebank(saved(tmp_path, ["# a comment"]))
    with pytest.raises(InputError, match="UTF-8"):
        read_treebank(saved(tmp_path, GOOD, encoding="utf-16"))
    with pytest.raises(InputError, match="no file"):
        read_treebank(tmp_path / "absent.conllu")


@pytest.mark.parametrize("name", ["en_ewt-ud-dev", "fr_pud-ud-test"])
def test_real_treebanks_read_as_in_the_conllu_package(real_data, name):
    path = real_data / "text" / "ud" / f"{name}.conllu"
    expected = conllu.parse(path.read_text(encoding="utf-8"))

    for sentence, tokens in zip(read_treebank(path), expected, strict=True):
        words = [token for token in tokens if isinstance(token["id"], int)]
        assert sentence.id == tokens.metadata["sent_id"]
        assert sentence.text.split() == tokens.metadata["text"].split()
        assert sentence.heads == tuple(word["head"] for word in words)
        assert sentence.relations == tuple(word["deprel"] for word in words)


@pytest.mark.parametrize(
    ("coarse", "fine", "relation", "expected"),
    [
        (".", ".", "punct", True),
        ("``", "``", "dep", True),
        ("_", "-LRB-", "dep", True),
        ("PU", "PU", "dep", True),
        ("$.", "$.", "PUNC", True),
        ("Z", "Z", "P", True),
        ("PUNCT", "_", "root", True),
        ("SYM", "HYPH", "case", False),
        ("$", "$", "dep", False),
        ("P", "P", "prep", False),
    ],
)
def test_punctuation_is_known_by_its_relation_or_its_tag(tmp_path, coarse, fine, relation, expected):
    lines = [line(1, "Go", 0), f"2\t-\t_\t{coarse}\t{fine}\t_\t1\t{relation}\t_\t_"]
    assert read_treebank(saved(tmp_path, lines))[0].is_punctuation == [False, expected]
