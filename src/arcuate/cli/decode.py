from pathlib import Path
from typing import Any

from arcuate.analyses.brain import decode as api
from arcuate.api.embedding import embed
from arcuate.api.reading import read_brain
from arcuate.cli.options import with_options
from arcuate.cli.showing import show_and_save
from arcuate.results.saving import check_out
from arcuate.study.inputs import Inputs, files_in


@with_options(inputs=Inputs, reading=read_brain, embedding=embed, decoding=api.decode, without=["level"])
def decode(
    *,
    brain: str,
    out: Path | None = None,
    inputs: dict[str, Any],
    reading: dict[str, Any],
    embedding: dict[str, Any],
    decoding: dict[str, Any],
) -> None:
    """Predict models' vectors from brain responses.

    Parameters
    ----------
    brain
        The responses: a file, a folder with a file for each participant, or a dataset's name.
    out
        The folder for tables, figures and the report.
    """
    from arcuate.study.commands import run_with_brain

    check_out(out, api.DecodeResult, brain, files_in(inputs, reading))
    show_and_save(run_with_brain("decode", brain, Inputs(**inputs), reading, embedding, decoding), out)
