"""A participant's images as a recording, with the trial tables and overlays that belong to them."""

import re
from functools import partial
from glob import escape
from pathlib import Path

from arcuate.data.formats.anatomy import templates_for
from arcuate.data.formats.files import suffix_of
from arcuate.data.formats.glmsingle import designs_of
from arcuate.data.formats.images import (
    Image,
    check_grid,
    is_glmsingle,
    without_side,
)
from arcuate.data.formats.naming import (
    entities,
    expand,
    files_for,
    files_under,
    in_natural_order,
    stem_of,
)
from arcuate.data.formats.overlays import find_overlays, load_images
from arcuate.data.formats.spm import spm_estimates
from arcuate.data.formats.trials import (
    TRIAL_TABLE,
    read_trials,
    refuse_other_orders,
)
from arcuate.data.formats.volume_labels import (
    file_column,
    label_betas,
    label_fits,
    label_volumes,
    with_map_names,
)
from arcuate.data.formats.volumes import open_together
from arcuate.data.recordings import ReadingOptions, Recording
from arcuate.errors import InputError, listed

_TABLES = (".tsv", ".csv", ".xlsx")


def open_images(found: dict[str, list[Path]], folder: Path, options: ReadingOptions) -> dict[str, Recording]:
    recordings = {name: _open(name, paths, folder, options, list(found)) for name, paths in found.items()}
    without = [name for name, recording in recordings.items() if not recording.trials]
    if without and len(without) < len(recordings):
        raise InputError(
            f"There is no trial table for {listed(without)}, though others have one. Pass --trials."
        )
    return recordings


def _open(
    participant: str, paths: list[Path], folder: Path, options: ReadingOptions, everyone: list[str]
) -> Recording:
    home = [parent for parent in paths[0].parents if parent.name == participant][-1:]
    folders = [*home, folder]
    images = open_together(paths)
    images = [image for image in images if image.count > 1] or images
    name = (
        str(images[0].path) if len(images) == 1 else f'{images[0].path.parent} (participant "{participant}")'
    )
    nearby = list(dict.fromkeys([*(files_under(home[0]) if home else []), *sorted(folder.iterdir())]))
    nearby = [file for file in nearby if suffix_of(file) in _TABLES]
    if options.trials is None:
        # BIDS keeps events with the raw data, apart from the estimates.
        tables = _find_tables(images, participant, home, nearby, everyone) or _find_tables(
            images,
            participant,
            home,
            expand(f"{escape(str(folder))}/**/{escape(participant)}_*events.tsv"),
            everyone,
        )
    elif not (tables := files_for(options.trials, participant, folders)):
        raise InputError(f'--trials: there is no file {options.trials} for the participant "{participant}".')
    trials = read_trials(tables, participant, options)
    named_files = any(map(file_column, trials))
    notes, designs = [], []
    if is_glmsingle(images[0].path):
        (labels, note), designs = (
            label_fits(images, trials, tables, options.stimuli, name),
            designs_of(images),
        )
        notes.append(note)
    elif not named_files and (spm := spm_estimates(images)) is not None:
        images, labels = label_betas(*spm, trials, tables, options.stimuli, name)
    else:
        images, labels = label_volumes(images, trials, tables, options.stimuli, name)
    labels = with_map_names(labels, images, options.stimuli)
    for image in images[1:]:
        check_grid(image, images[0])
    overlays = find_overlays(participant, folders, options, images[0])
    files = (*(file for image in images for file in image.files), *tables, *designs, *overlays.files)
    labelled = bool(tables) or bool({"stimulus", "regressor", "map_name"} & set(labels))
    if not labelled:
        refuse_other_orders(nearby, len(labels), options.stimuli)
        notes.append("No trial table was found, so volumes were taken to be in the order of the stimuli.")
    return Recording(
        name,
        labels,
        partial(load_images, images, overlays),
        files,
        labelled,
        " ".join(filter(None, [*notes, *overlays.checked_notes()])),
        templates=templates_for(participant, folders, options, overlays.reference),
    )


def _find_tables(
    images: list[Image], participant: str, home: list[Path], nearby: list[Path], everyone: list[str]
) -> list[Path]:
    """Tables named like the images, else the participant's events, else the events that all share."""
    paths = dict.fromkeys(path for image in images for path in (image.path, without_side(image.path)))
    twins = [path.with_name(stem_of(path) + suffix) for path in paths for suffix in _TABLES]
    if twins := [file for file in twins if file.is_file()]:
        return twins
    named = [entities(image.path) for image in images]
    stems = {re.split(r"[_.]", name)[0] for name in everyone} - {re.split(r"[_.]", participant)[0]}
    tables = [
        file
        for file in nearby
        if TRIAL_TABLE.search(stem_of(file))
        and not stems & set(stem_of(file).split("_"))
        and any(all(keys.get(key, value) == value for key, value in entities(file).items()) for keys in named)
    ]
    prefix = re.split(r"[_.]", participant)[0]
    mine = [
        file for file in tables if (home and home[0] in file.parents) or prefix in stem_of(file).split("_")
    ]
    return in_natural_order(mine or tables)
