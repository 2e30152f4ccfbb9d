import textwrap
import tracemalloc

import pandas as pd
import pytest

from arcuate import InputError
from arcuate.data.text.corpus import open_corpus, split_sentences

SENTENCES = [f"Mr. Gray had {n} cats, and no more." for n in range(600)]
PARAGRAPHS = [" ".join(SENTENCES[start : start + 5]) for start in range(0, 600, 5)]
WRAPPED = "\n\n".join(textwrap.fill(paragraph, 50) for paragraph in PARAGRAPHS)
GUTENBERG = (
    f"This eBook is for anyone.\n\n*** START OF THE PROJECT GUTENBERG EBOOK CATS ***\n\n{WRAPPED}\n\n"
    "End of the Project Gutenberg EBook of Cats\n\n*** END OF THE PROJECT GUTENBERG EBOOK CATS ***\nThe licence.\n"
)


def sections_of(source):
    corpus = open_corpus(source, "train")
    return corpus.sections(corpus.numbers)


@pytest.mark.parametrize(
    "text",
    [
        WRAPPED,
        GUTENBERG,
        "\ufeff" + GUTENBERG.replace("\n", "\r\n"),
        "\n".join(SENTENCES),
        " ".join(SENTENCES),
    ],
    ids=["wrapped", "gutenberg", "windows", "a sentence a line", "one line"],
)
def test_every_layout_gives_the_same_sentences_in_small_sections(text, tmp_path):
    (tmp_path / "book.txt").write_bytes(text.encode())
    sections = sections_of(tmp_path)
    assert [line.text for section in sections for line in section.sentences] == SENTENCES
    assert len(sections) > 3


def test_sentences_end_where_a_reader_would_end_them():
    sentences = ["“Why?” she asked.", "“Ask Dr. J. Watson!”", "It cost 2.50.", "So did I.", "CHAPTER 2"]
    assert split_sentences(" ".join(sentences)) == sentences
    assert split_sentences("he left . she stayed .") == ["he left .", "she stayed ."]


def test_each_file_and_each_parquet_row_is_a_document(tmp_path):
    pd.DataFrame({"Text": ["One. Two.", None, "Three."]}).to_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.txt").write_text("Four.")
    (tmp_path / "LICENSE.txt").write_text("Not part of it.")
    found = {section.document: [line.text for line in section.sentences] for section in sections_of(tmp_path)}
    assert found == {(0, 0): ["One.", "Two."], (0, 2): ["Three."], (1, 0): ["Four."]}


def test_memory_does_not_grow_with_the_corpus(tmp_path, monkeypatch):
    def peak(copies):
        (tmp_path / "long.txt").write_text(f"{WRAPPED}\n\n" * copies)
        tracemalloc.start()
        try:
            corpus = open_corpus(tmp_path, "train")
            assert len(corpus.sections([0, corpus.numbers[-1]])) == 2
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr("arcuate.data.formats.files.CHUNK_CHARACTERS", 10_000)
    assert peak(10) * 1.5 > peak(100)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.parquet", "not a Parquet file"), ("a.tsv", "needs running text"), ("", "holds no file")],
)
def test_what_is_no_corpus_is_refused(name, message, tmp_path):
    if name:
        (tmp_path / name).write_text("sentence\tlabel")
    with pytest.raises(InputError, match=message):
        open_corpus(tmp_path / name, "train")


def test_real_books_lose_their_licence(real_data):
    text = " ".join(
        line.text for one in sections_of(real_data / "text/books/Emma_158.txt") for line in one.sentences
    )
    assert "Emma Woodhouse, handsome, clever, and rich, with a comfortable home and happy" in text
    assert "Gutenberg" not in text
