from pathlib import Path
from typing import Any

from arcuate.analyses.pairs import PairsResult, compare_pairs
from arcuate.api.embedding import embed
from arcuate.cli.options import with_options
from arcuate.cli.showing import show_and_save
from arcuate.results.saving import check_out
from arcuate.study.inputs import PAIRS_EMBEDDING, Inputs, files_in


@with_options(
    inputs=Inputs,
    embedding=embed,
    comparison=compare_pairs,
    without=["level", "context"],
    defaults=PAIRS_EMBEDDING,
)
def pairs(
    *, out: Path | None = None, inputs: dict[str, Any], embedding: dict[str, Any], comparison: dict[str, Any]
) -> None:
    """Compare sentences with minimally edited versions of them.

    The stimuli have the columns item, condition and sentence, or a column for each condition. roles-1-v2 and
    roles-2-v2 are built in.

    Parameters
    ----------
    out
        The folder for tables, figures and the report.
    """
    from arcuate.study.commands import run_pairs

    check_out(out, PairsResult, files_in(inputs))
    show_and_save(run_pairs(Inputs(**inputs), embedding=embedding, comparison=comparison), out)
