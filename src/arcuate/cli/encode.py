from pathlib import Path
from typing import Any

from arcuate.analyses.brain import encode as api
from arcuate.api.embedding import embed
from arcuate.api.reading import read_brain
from arcuate.cli.options import with_options
from arcuate.cli.showing import show_and_save
from arcuate.results.saving import check_out
from arcuate.study.inputs import Inputs, files_in


@with_options(inputs=Inputs, reading=read_brain, embedding=embed, encoding=api.encode, without=["level"])
def encode(
    *,
    brain: str,
    out: Path | None = None,
    inputs: dict[str, Any],
    reading: dict[str, Any],
    embedding: dict[str, Any],
    encoding: dict[str, Any],
) -> None:
    """Predict brain responses from models' vectors.

    Parameters
    ----------
    brain
        The responses, as for decode.
    out
        The folder for tables, figures, maps and the report.
    """
    from arcuate.study.commands import run_with_brain

    check_out(out, api.EncodeResult, brain, files_in(inputs, reading))
    show_and_save(run_with_brain("encode", brain, Inputs(**inputs), reading, embedding, encoding), out)
