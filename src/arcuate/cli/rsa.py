from pathlib import Path
from typing import Any

from arcuate.analyses.brain import rsa as api
from arcuate.api.embedding import embed
from arcuate.api.reading import read_brain
from arcuate.cli.options import with_options
from arcuate.cli.showing import show_and_save
from arcuate.results.saving import check_out
from arcuate.study.inputs import Inputs, files_in


@with_options(inputs=Inputs, reading=read_brain, embedding=embed, similarity=api.rsa, without=["level"])
def rsa(
    *,
    brain: str | None = None,
    out: Path | None = None,
    inputs: dict[str, Any],
    reading: dict[str, Any],
    embedding: dict[str, Any],
    similarity: dict[str, Any],
) -> None:
    """Compare the geometry of models with each other or with brains.

    Parameters
    ----------
    brain
        The responses, as for decode. Without them, the models, layers and steps are compared with each other.
    out
        The folder for tables, figures and the report.
    """
    from arcuate.study.commands import run_with_brain

    check_out(out, api.RsaResult, brain, files_in(inputs, reading))
    show_and_save(run_with_brain("rsa", brain, Inputs(**inputs), reading, embedding, similarity), out)
