from typing import Any

from arcuate.api.inspecting import describe
from arcuate.api.reading import read_brain, read_stimuli
from arcuate.cli.options import with_options


@with_options(selection=read_stimuli, reading=read_brain, without=["missing", "where"])
def inspect(
    path: str | None = None,
    /,
    *,
    stimuli: str | None = None,
    selection: dict[str, Any],
    reading: dict[str, Any],
) -> None:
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

    blocks = describe(path, stimuli, selection, reading)
    print(
        *(block if isinstance(block, str) else table_text(Table(block, "")) for block in blocks), sep="\n\n"
    )
