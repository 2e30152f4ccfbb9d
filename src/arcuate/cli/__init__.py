"""The command line."""

import sys
from collections.abc import Sequence

import cyclopts

from arcuate.analyses import ANALYSES
from arcuate.errors import InputError, spelt
from arcuate.progress import showing_log
from arcuate.results.printing import print_anything
from arcuate.study.results import StudyError

TASKS_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130

# Each command's module is imported only when the command is run.
TOOLS = {
    "demo": ("demo", "See arcuate at work, with no data of your own."),
    "parse": ("parse", "Parse a sentence with a saved probe."),
    "embed": ("embed", "Save a model's vectors for the stimuli."),
    "train": ("fitted", "Fit an encoder or a decoder to all the data, and save it."),
    "predict": ("fitted", "Use a fitted model on new texts or responses."),
    "load": ("saved", "Print a saved result again."),
    "compare": ("saved", "Test two saved results against each other."),
    "plot": ("saved", "Draw one figure of a saved result again, for some of its rows."),
    "init": ("run", "Write a commented study file to start from."),
    "run": ("run", "Run a study file, or go on with one that was interrupted."),
    "cache": ("run", "Show the size of the cache, or remove results from it."),
    "inspect": ("inspect", "Show what arcuate understands of a file or folder."),
    "datasets": ("datasets", "List the public datasets that arcuate knows by name."),
    "fetch": ("datasets", "Download a public dataset."),
}


def commands() -> dict[str, tuple[str, str]]:
    """The module and summary of each, in the order of the help."""
    analyses = {analysis.name: ("analyses", analysis.about.partition("\n")[0]) for analysis in ANALYSES}
    return {"demo": TOOLS["demo"]} | analyses | TOOLS


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    print_anything()
    app = cyclopts.App(
        name="arcuate",
        help="What language models share with the human brain and with linguistic structure.",
        help_format="plaintext",
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for position, (name, (module, summary)) in enumerate(commands().items()):
        app.command(f"arcuate.cli.{module}:{name}", name=name, help=summary, sort_key=position)
    try:
        with showing_log():
            app(arguments, exit_on_error=False)
    except cyclopts.CycloptsError:
        return BAD_INPUT
    except InputError as error:
        print(f"arcuate: {spelt(error.written, 'command')}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError as error:
        advice = "Use fewer stimuli, voxels or layers, or run it with more memory."
        print(f"arcuate: Memory ran out. {str(error) and f'{error}. '}{advice}", file=sys.stderr)
        return TASKS_FAILED
    except StudyError as error:
        print(f"arcuate: {error}", file=sys.stderr)
        return TASKS_FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
