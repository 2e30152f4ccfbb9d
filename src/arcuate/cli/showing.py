"""How a command ends."""

from pathlib import Path

from arcuate.api.results import Result
from arcuate.api.saving import save


def show_and_save(result: Result, out: Path | None) -> None:
    print(result, end="\n\n", flush=True)
    if out is None:
        print("Nothing was saved. Add --out FOLDER for the tables, the figures and the report.")
    else:
        print(f"Tables and figures are in {out}. The report is {save(result, out)}")
