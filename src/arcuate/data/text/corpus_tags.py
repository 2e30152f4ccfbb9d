"""Part-of-speech tags for plain text, from spaCy."""

from collections.abc import Sequence

from arcuate.data.text.corpus import Line
from arcuate.errors import InputError


class Tagger:
    """The tagger of a spaCy pipeline, which gives Penn Treebank tags for English."""

    def __init__(self, pipeline: str) -> None:
        try:
            import spacy

            self._pipeline = spacy.load(pipeline, exclude=["parser", "ner", "lemmatizer", "attribute_ruler"])
            self.tags = set(self._pipeline.get_pipe("tagger").labels)
        except (ImportError, OSError, KeyError) as error:
            raise InputError(
                f'To tag plain text, lm-pos needs spaCy and the tagger of its pipeline "{pipeline}": run '
                f'"pip install spacy", then "python -m spacy download {pipeline}". '
                "A CoNLL-U corpus brings its own tags."
            ) from error

    def tag(self, texts: Sequence[str]) -> list[Line]:
        return [
            Line(text, [(word.idx, word.idx + len(word)) for word in words], [word.tag_ for word in words])
            for text, words in zip(texts, self._pipeline.pipe(texts), strict=True)
        ]
