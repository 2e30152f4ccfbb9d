"""The commented study files that `arcuate init` writes."""

from importlib.resources import files
from pathlib import Path
from typing import Literal

from arcuate.errors import InputError

Template = Literal["my-study", "gauthier-levy-2019", "guo-roles"]


def write_template(name: Template, path: Path) -> None:
    text = (files("arcuate.study") / "templates" / f"{name}.toml").read_text(encoding="utf-8")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another --out.") from None
