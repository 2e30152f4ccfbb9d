"""The commands that take saved results."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from arcuate.analyses.brain import comparing
from arcuate.cli.showing import show_and_save
from arcuate.errors import InputError
from arcuate.results.result import Result
from arcuate.results.saving import check_out
from arcuate.study import loading

Several = Annotated[list[str] | None, Parameter(consume_multiple=1, negative=())]
FIGURE_FORMATS = (".pdf", ".svg", ".png")


def _result(folder: Path) -> Result:
    if not isinstance(result := loading.load(folder), Result):
        raise InputError(f'{folder} holds features, and no result. "arcuate inspect" shows them.')
    return result


def load(folder: Path) -> None:
    """Print a saved result again.

    Parameters
    ----------
    folder
        The --out of an earlier command.
    """
    print(_result(folder))


def compare(first: Path, second: Path, *, out: Path | None = None) -> None:
    """Test two saved results against each other.

    Parameters
    ----------
    first, second
        Folders that encode, decode or rsa wrote, about the same stimuli and folds.
    out
        Another folder, for the tables, the figure and the report.
    """
    check_out(out, "compare", comparing.ComparisonResult, first, second)
    show_and_save(comparing.compare(_result(first), _result(second)), out)


def _pairs(option: str, words: list[str] | None) -> list[tuple[str, str]]:
    if odd := [word for word in words or () if "=" not in word]:
        raise InputError(f'--{option} cannot be "{odd[0]}". Write two things with = between them.')
    return [(name, value) for name, _, value in (word.partition("=") for word in words or ())]


def plot(
    folder: Path,
    kind: str | None = None,
    *,
    out: Path,
    metric: str | None = None,
    select: Several = None,
    names: Several = None,
    controls: bool = True,
) -> None:
    """Draw one figure of a saved result again, for some of its rows.

    Parameters
    ----------
    folder
        The --out of an earlier command.
    kind
        The figure's name, as in the folder figures. By default the first.
    out
        A new file: .pdf, .svg or .png.
    metric
        The metric to show in place of the headline, such as r2.
    select
        The rows to show, such as region=IFG model=gpt2 model=bert-base-uncased.
    names
        Your names for models and regions, such as gpt2=GPT-2.
    controls
        Show the controls too.
    """
    from arcuate.results.folder import replacing_file
    from arcuate.results.page import Chart
    from arcuate.results.style import render

    if out.suffix not in FIGURE_FORMATS or out.exists():
        raise InputError(
            f"--out cannot be {out}. Name a file that is not there yet, ending in .pdf, .svg or .png."
        )
    selection: dict[str, Any] = {}
    for column, value in _pairs("select", select):
        selection.setdefault(column, []).append(value)
    renaming = dict(_pairs("names", names))
    figure = _result(folder).plot(kind, metric=metric, names=renaming, controls=controls, **selection)
    (image,) = render(Chart(out.stem, lambda: figure, ""), [out.suffix[1:]]).values()
    with replacing_file(out) as draft:
        draft.write_bytes(image)
    print(f"Saved as {out}")
