import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from arcuate.analyses import finetune as api
from arcuate.analyses.finetune.options import PREVIEW
from arcuate.api.reading import read_stimuli
from arcuate.api.unused import refuse_unused
from arcuate.cli.options import with_options
from arcuate.cli.showing import show_and_save
from arcuate.errors import InputError
from arcuate.results.saving import check_out
from arcuate.study.inputs import files_in

Sources = Annotated[tuple[str, ...], Parameter(consume_multiple=1, negative=(), show_default=False)]


def one_or_several(sources: tuple[str, ...]) -> str | list[str] | None:
    return None if not sources else sources[0] if len(sources) == 1 else list(sources)


@with_options(selection=read_stimuli, training=api.finetune)
def finetune(
    *,
    model: str,
    task: str,
    train: Sources,
    dev: Sources = (),
    stimuli: str | None = None,
    preview: Annotated[bool, Parameter(negative=())] = False,
    out: Path | None = None,
    selection: dict[str, Any],
    training: dict[str, Any],
) -> None:
    """Fine-tune a model, and take the stimuli's vectors as it learns.

    Parameters
    ----------
    model
        A Hugging Face name or folder.
    task
        sst2, mnli, qqp, squad2, lm, lm-scrambled, lm-scrambled-para, lm-pos, or classify for your own table of
        texts (or pairs) and labels.
    train
        The training data: a table, SQuAD's JSON, a dataset's name, or for the lm tasks text files or a folder.
    dev
        Held-out data of the same kind. Without it, the lm tasks hold out the end of their corpus.
    stimuli
        The stimuli whose vectors are followed: a table, a text file, or the name of a built-in set.
    preview
        Print the first examples as the model will see them, and train nothing.
    out
        The folder for features.nc, the learning curves and the report.
    """
    from arcuate.study.commands import run_finetuning

    if stimuli is None:
        refuse_unused(
            read_stimuli, selection, dict.fromkeys(selection, "is about the stimuli. Add --stimuli.")
        )
    if preview:
        refuse_unused(api.finetune, training | {"out": out, "stimuli": stimuli}, PREVIEW)
        examples = api.preview_task(model, task, one_or_several(train), dev=one_or_several(dev), **training)
        print("\n\n".join(f"Input:  {row.input}\nTarget: {row.target}" for row in examples.itertuples()))
        return
    if stimuli is not None and out is None:
        raise InputError("The stimuli's vectors would be lost. Add --out FOLDER, which receives features.nc.")
    check_out(out, api.FinetuneResult, model, train, dev, stimuli, files_in(training))
    followed = None if stimuli is None else read_stimuli(stimuli, **selection)
    try:
        result = run_finetuning(
            model, task, one_or_several(train), one_or_several(dev), followed, out, training
        )
    except BaseException as error:
        if out is not None and hasattr(error, "finished"):
            print(
                f"The runs that finished ({error.finished.curves.run.max()}) are in {out}.", file=sys.stderr
            )
        raise
    show_and_save(result, out)
