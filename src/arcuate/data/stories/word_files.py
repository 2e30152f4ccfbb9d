"""The words of one file, or of a file for each story, as one table of stimuli."""

import os
import re
from pathlib import Path

import pandas as pd

from arcuate.data.columns import as_labels, find_columns
from arcuate.data.formats.files import suffix_of
from arcuate.data.formats.naming import entities, expand, files_under, stem_of
from arcuate.data.formats.transcripts import TRANSCRIPTS, read_transcript
from arcuate.data.stories.roles import WordOptions
from arcuate.data.stories.running import PLACE
from arcuate.data.stories.tables import as_words
from arcuate.errors import InputError, listed

_NO_TRANSCRIPT = re.compile(r"(?i)readme|licen[cs]e|notes|changes|participants|dataset_description")
_KIND_OF_FILE = re.compile(r"(?i)[_. -](words?|events|aligned|align|transcript|onsets|gentle|whisper)$")


def read_word_files(path: Path, options: WordOptions) -> pd.DataFrame:
    files = _files(path)
    if len(files) > 1 and options.story == "none":
        raise InputError(f"--story=none needs one file, but {path} has one for each of several stories.")
    tables = {
        file: as_words(read_transcript(file, options.tier), options, str(file), story, alone=len(files) == 1)
        for file, story in zip(files, _story_names(files), strict=True)
    }
    if len(files) == 1:
        return with_ids(tables[files[0]])
    stories: dict[str, pd.DataFrame] = {}
    sources: dict[str, Path] = {}
    for file, words in tables.items():
        for story, story_words in words.groupby(as_labels(words.story).to_numpy(), sort=False):
            known, source = stories.setdefault(str(story), story_words), sources.setdefault(str(story), file)
            # BIDS gives every participant a copy.
            if not known.filter(["text", "onset"]).equals(story_words.filter(["text", "onset"])):
                raise InputError(
                    f'{source} and {file} are both of the story "{story}", but differ in their words or times. Keep '
                    "one file for each story, and analyse apart the participants whose times differ."
                )
    words = pd.concat(stories.values(), ignore_index=True)
    for column in ("sentence", "onset"):
        if lacking := [
            story for story, story_words in stories.items() if column in words and column not in story_words
        ]:
            raise InputError(
                f"{sources[lacking[0]]} has no {column}s, though other stories do. Give all the same columns."
            )
    said = dict.fromkeys(line for table in tables.values() for line in table.attrs["account"])
    first = tables[files[0]].attrs
    key = first["key"] if "story" in first["roles"] or not first["key"] else ["story", *first["key"]]
    words.attrs = first | {"account": list(said)[:6], "key": key}
    return with_ids(words)


def with_ids(words: pd.DataFrame) -> pd.DataFrame:
    """Indexed by the table's own ids, or else by passage and place."""
    id_columns = [
        column
        for column in find_columns(words, ["stimulus_label", "stimulus_id", "id"])
        if words[column].is_unique
    ]
    passages = as_labels(words.story if "story" in words else words.sentence)
    ids = as_labels(words[id_columns[0]]) if id_columns else passages + "." + as_labels(words[PLACE])
    return words.drop(columns=id_columns[:1]).set_axis(pd.Index(ids, name="stimulus"))


def _files(path: Path) -> list[Path]:
    if path.is_file() or not (path.is_dir() or re.search(r"[*?\[]", str(path))):
        return [path]
    found = files_under(path) if path.is_dir() else [file for file in expand(str(path)) if file.is_file()]
    files = [file for file in found if suffix_of(file) in TRANSCRIPTS and not _NO_TRANSCRIPT.match(file.name)]
    files = [file for file in files if file.name.endswith("_events.tsv")] or files
    if not files:
        raise InputError(f"{path} has no file of words. These endings are read: {listed(TRANSCRIPTS, 20)}.")
    if len(kinds := {suffix_of(file): file for file in files}) > 1 and path.is_dir():
        raise InputError(
            f"{path} has files of several kinds, such as {listed(file.name for file in kinds.values())}. Name those "
            f"that are the stories with a pattern, such as '{path}/*{files[0].suffix}'."
        )
    return files


def _story_names(files: list[Path]) -> list[str]:
    """A BIDS task and run, else the file's name, or its folder's where that name says nothing."""

    def name_of(file: Path) -> str:
        if "task" in (named := entities(Path(file.name))):
            return named["task"] + (f"_run-{named['run']}" if "run" in named else "")
        stem = _KIND_OF_FILE.sub("", stem_of(file))
        return file.resolve().parent.name if _KIND_OF_FILE.fullmatch(f"_{stem}") else stem

    names = list(map(name_of, files))
    if len(set(names)) == 1 < len(files) and not any("task" in entities(file) for file in files):
        top = os.path.commonpath([file.parent for file in files])
        return [file.relative_to(top).parts[0] for file in files]
    return names
