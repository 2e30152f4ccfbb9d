from typing import Any

from arcuate.api.inspecting import describe, describe_along_words
from arcuate.api.reading import read_brain, read_stimuli, read_words, unused_in_reading_texts
from arcuate.cli.options import with_options
from arcuate.options import picked, refuse_unused, without


@with_options(
    {"Words": read_words, "Stimuli": read_stimuli, "Responses": read_brain}, without=["missing", "where"]
)
def inspect(
    path: str | None = None, *, stimuli: str | None = None, words: str | None = None, **given: Any
) -> None:
    """Show what arcuate understands of a file or folder.

    Parameters
    ----------
    path
        Responses, stimuli or saved features: a file, a folder, a pattern or a dataset's name.
    stimuli
        The stimuli to match the rows to. Without a path, they are what is shown.
    words
        Or the words of running text, which are shown against the length of each recording.
    """
    from arcuate.results.page import Table
    from arcuate.results.terminal import table_text

    texts = {name: source for name, source in [("stimuli", stimuli), ("words", words)] if source}
    refuse_unused(read_words, picked(read_words, given), without(unused_in_reading_texts(texts), ["text"]))
    if words:
        blocks = describe_along_words(path, texts | given)
    else:
        blocks = describe(path, stimuli, picked(read_stimuli, given), picked(read_brain, given))
    print(
        *(block if isinstance(block, str) else table_text(Table(block, "")) for block in blocks), sep="\n\n"
    )
