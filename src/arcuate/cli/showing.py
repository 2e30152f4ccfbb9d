"""How a command ends."""

from pathlib import Path

from arcuate.results.result import Result
from arcuate.results.saving import save

NOT_SAVED = "Nothing was saved. Add --out FOLDER for the tables, the figures and the report."


def show_and_save(result: Result, out: Path | None) -> None:
    """Saving comes first, so that a closed pipe loses nothing. The tables are shown even if it is refused."""
    try:
        ending = (
            NOT_SAVED
            if out is None
            else f"Tables and figures are in {out}. The report is {save(result, out)}"
        )
    finally:
        print(result, end="\n\n", flush=True)
    print(ending)
