"""The command line."""

import logging
import sys
from collections.abc import Sequence

import cyclopts

from arcuate.errors import InputError, spelt
from arcuate.progress import LOG
from arcuate.study.results import StudyError

TASKS_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130

# Each command's module is imported only when the command is run.
COMMANDS = {
    "demo": ("demo", "See arcuate at work, with no data of your own."),
    "decode": ("decode", "Predict models' vectors from brain responses."),
    "encode": ("encode", "Predict brain responses from models' vectors."),
    "rsa": ("rsa", "Compare the geometry of models with each other or with brains."),
    "pairs": ("pairs", "Compare sentences with minimally edited versions of them."),
    "anova": ("anova", "Run a permutation repeated-measures ANOVA on a table."),
    "finetune": ("finetune", "Fine-tune a model, and take the stimuli's vectors as it learns."),
    "probe": ("probe", "Measure how much syntax a model's word vectors hold."),
    "parse": ("probe", "Parse a sentence with a saved probe."),
    "embed": ("embed", "Save a model's vectors for the stimuli."),
    "surprisal": ("surprisal", "Measure how unexpected each word and sentence is to a model."),
    "init": ("run", "Write a commented study file to start from."),
    "run": ("run", "Run a study file, or go on with one that was interrupted."),
    "cache": ("run", "Show the size of the cache, or clear it."),
    "inspect": ("inspect", "Show what arcuate understands of a file or folder."),
    "datasets": ("datasets", "List the public datasets that arcuate knows by name."),
    "fetch": ("datasets", "Download a public dataset."),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    app = cyclopts.App(
        name="arcuate",
        help="What language models share with the human brain and with linguistic structure.",
        help_format="plaintext",
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for position, (name, (module, summary)) in enumerate(COMMANDS.items()):
        app.command(f"arcuate.cli.{module}:{name}", name=name, help=summary, sort_key=position)
    shown = logging.StreamHandler(sys.stderr)
    LOG.addHandler(shown)
    LOG.setLevel(logging.INFO)
    try:
        app(arguments, exit_on_error=False)
    except cyclopts.CycloptsError:
        return BAD_INPUT
    except InputError as error:
        print(f"arcuate: {spelt(error.written, 'command')}", file=sys.stderr)
        return BAD_INPUT
    except StudyError as error:
        print(f"arcuate: {error}", file=sys.stderr)
        return TASKS_FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        LOG.removeHandler(shown)
    return 0
