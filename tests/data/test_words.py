import pytest

from arcuate import InputError, control_features
from arcuate.analyses.probe.parsing import typed_words
from arcuate.data.text.words import are_unspaced, character_spans, without_punctuation


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["小猫在院子里追蝴蝶。", "他笑了", "老师今天没有来学校", "Hello."], [True, True, True, False]),
        (["他笑了。", "下雨了！"], [True, True]),
        (["我买了一台 iPhone 手机给妈妈用。"], [True]),
        (["ฉันชอบกินข้าวผัด", "ฝนตกหนักเมื่อคืน แต่วันนี้แดดออก"], [True, True]),
        (["猫が庭で蝶を追いかけている"], [True]),
        (["医生 表扬 了 老师 。", "中华人民共和国 很 大。"], [False, False]),
        (["医生", "长颈鹿", "蝴蝶。", "中华人民共和国", "コンピューター", "โรงพยาบาล"], [False] * 6),
        (["医生 来 了", "老师 走 了", "小猫在院子里追蝴蝶"], [False, False, True]),
        (["의사가 선생님을 칭찬했다.", "Donaudampfschifffahrt.", "The sign read 出口."], [False] * 3),
    ],
)
def test_unspaced_sentences_are_told_from_words_and_from_spaced_ones(texts, expected):
    assert are_unspaced(texts) == expected


@pytest.mark.parametrize(
    "words", [["他", "说：", "“买", "iPhone", "15", "吧。”"], ["ฉั", "น", "กิ", "น"]], ids=["Chinese", "Thai"]
)
def test_characters_keep_their_marks_and_other_scripts_their_words(words):
    text = "".join(words).replace("15", " 15")
    assert [text[start:stop] for start, stop in character_spans(text)] == words


@pytest.mark.parametrize(
    ("word", "bare"),
    [
        ("cat.", "cat"),
        ("«chat»,", "chat"),
        ("¿qué?", "qué"),
        ("dogs'", "dogs"),
        ("'said'", "said"),
        ("(U.S.),", "U.S."),
        ("example.com.", "example.com"),
        ("है।", "है"),
        ("-5%.", "-5%"),
        ("'s", "'s"),
        ("$3.50,", "$3.50"),
        ("...", "..."),
    ],
)
def test_only_punctuation_around_a_word_is_left_out(word, bare):
    start, stop = without_punctuation(f"a {word} b", (2, 2 + len(word)))
    assert f"a {word} b"[start:stop] == bare


def test_the_length_control_counts_the_characters_of_unspaced_sentences():
    lengths = control_features(["小猫在院子里追蝴蝶。", "他笑了。", "Two words"], "length")["length"]
    assert lengths.values[:, 0].tolist() == [9, 3, 2]


def test_an_unspaced_sentence_is_not_parsed_as_its_clauses():
    with pytest.raises(InputError, match="no spaces"):
        typed_words("小猫在院子里，追着蝴蝶跑。")
    assert len(typed_words("小猫 在 院子 里")) == 4
