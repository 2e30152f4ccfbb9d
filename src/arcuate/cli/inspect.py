from typing import Any

from arcuate.api.inspecting import describe
from arcuate.api.reading import read_brain, read_stimuli
from arcuate.cli.options import with_options
from arcuate.options import picked


@with_options({"Stimuli": read_stimuli, "Responses": read_brain}, without=["missing", "where"])
def inspect(path: str | None = None, *, stimuli: str | None = None, **given: Any) -> None:
    """Show what arcuate understands of a file or folder.

    Parameters
    ----------
    path
        Responses, stimuli or saved features: a file, a folder, a pattern or a dataset's name.
    stimuli
        The stimuli to match the rows to. Without a path, they are what is shown.
    """
    from arcuate.results.page import Table
    from arcuate.results.terminal import table_text

    blocks = describe(path, stimuli, picked(read_stimuli, given), picked(read_brain, given))
    print(
        *(block if isinstance(block, str) else table_text(Table(block, "")) for block in blocks), sep="\n\n"
    )
