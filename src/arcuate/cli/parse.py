from pathlib import Path
from typing import Any

from arcuate.analyses import probe as api
from arcuate.cli.options import with_options
from arcuate.cli.showing import show_and_save
from arcuate.results.saving import check_out


@with_options({"Parsing": api.parse})
def parse(probe: Path, sentence: str, *, out: Path | None = None, **given: Any) -> None:
    """Parse a sentence with a saved probe.

    Parameters
    ----------
    probe
        The folder that "arcuate probe" wrote, or the probe.safetensors in it.
    sentence
        The sentence, in quotes.
    out
        Another folder, for the table and the figure.
    """
    check_out(out, "parse", api.ParseResult, probe, given.get("model"))
    show_and_save(api.parse(probe, sentence, **given), out)
