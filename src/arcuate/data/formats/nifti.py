"""Folders of images: whose they are, and which trial each volume estimates."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from glob import escape
from pathlib import Path

import pandas as pd

from arcuate.data.columns import (
    NOT_GIVEN,
    RUN,
    as_strings,
    columns_for,
    find_column,
    id_column,
    trial_columns,
)
from arcuate.data.formats.anatomy import templates_for
from arcuate.data.formats.files import suffix_of
from arcuate.data.formats.glmsingle import designs_of, most_complete, read_design, trials_of_design
from arcuate.data.formats.images import (
    GLMSINGLE,
    Image,
    check_grid,
    is_glmsingle,
    is_image,
    with_twin,
    without_side,
)
from arcuate.data.formats.naming import (
    PLACEHOLDER,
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
    FILE_COLUMNS,
    TRIAL_TABLE,
    fit_trials,
    named_in,
    read_trials,
    refuse_other_orders,
    run_of,
)
from arcuate.data.formats.volumes import open_image, open_together
from arcuate.data.keys import KeySearch
from arcuate.data.recordings import ReadingOptions, Recording, label_table
from arcuate.errors import InputError, listed

NOT_ESTIMATES = re.compile(
    r"(?i)(^|(?<!space)[_-])((brain)?mask|atlas|dseg|probseg|t1w|t2w|boldref|sbref|resms|rpv|spm[tf])($|[_-])"
    r"|_stat-(?!effect)"
)
_TABLES = (".tsv", ".csv", ".xlsx")


def may_be_responses(file: Path) -> bool:
    return (
        is_image(file)
        and not NOT_ESTIMATES.search(stem_of(file))
        and not re.search(r"(?i)\.(dlabel\.nii|(label|surf)\.gii)", file.name)
    )


def without_overlays(files: Sequence[Path], options: ReadingOptions) -> list[Path]:
    """Without the files that the options name as masks, atlases and the like."""
    given = (options.mask, options.atlas, options.localiser, options.anatomy)
    patterns = [pattern.replace(PLACEHOLDER, "*") for pattern in given if pattern]
    maps = {file.resolve() for pattern in patterns for file in expand(pattern)}
    return [
        file
        for file in files
        if not any(
            twin.resolve() in maps or any(map(twin.match, patterns))
            for twin in (with_twin(file) if patterns else [])
        )
    ]


def of_one_format(images: Sequence[Path]) -> list[Path]:
    """Where the same responses may lie in several formats, as fMRIPrep's do: volumes, else CIFTI, else GIFTI."""

    def rank(file: Path) -> int:
        if suffix_of(file) == ".gii":
            return 2
        return 1 if re.search(r"(?i)\.d(tseries|scalar)\.nii", file.name) else 0

    fits = most_complete([file for file in images if is_glmsingle(file)])
    others = [file for file in images if not is_glmsingle(file)]
    if fits and not any(open_image(file).count > 1 and "bold" not in file.name for file in others):
        return fits
    first = min(map(rank, others), default=0)
    return [file for file in others if rank(file) == first]


def images_by_participant(
    files: Sequence[Path], folder: Path, options: ReadingOptions
) -> dict[str, list[Path]]:
    """Sort a folder's estimates by `sub-` in their names, else by subfolder, else one series to a person."""
    images = of_one_format(
        [
            file
            for file in without_overlays(list(filter(may_be_responses, files)), options)
            if not {"anat", "fmap", "dwi"} & set(file.relative_to(folder).parts)
        ]
    )
    found = defaultdict(list)
    for file in images:
        parts = file.relative_to(folder).parts
        if "sub" in entities(file):
            name = f"sub-{entities(file)['sub']}"
        elif len(parts) > 1 and not re.match(r"(?i)(run|ses|func|beta|glmsingle)", parts[0]):
            name = parts[0]
        elif len(parts) == 1 and (fit := GLMSINGLE.fullmatch(file.name)):
            name = fit[1] or folder.resolve().name
        elif len(parts) == 1 and not re.search(r"(?i)run[-_]?\d", file.name) and open_image(file).count > 1:
            name = stem_of(without_side(file))
        else:
            name = folder.resolve().name
        found[name].append(file)
    if not found:
        raise InputError(f"{folder} has images, but all are masks, atlases, anatomy or maps of statistics.")
    return _without_shared_ending(found)


def _without_shared_ending(found: dict[str, list[Path]]) -> dict[str, list[Path]]:
    """M01_betas and M02_betas are M01 and M02."""
    firsts, endings = zip(*(name.partition("_")[::2] for name in found), strict=True)
    return dict(zip(firsts, found.values(), strict=True)) if len(found) > len(set(endings)) == 1 else found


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
    named_files = any(map(_file_column, trials))
    notes, designs = [], []
    if is_glmsingle(images[0].path):
        (labels, note), designs = (
            _label_fits(images, trials, tables, options.stimuli, name),
            designs_of(images),
        )
        notes.append(note)
    elif not named_files and (spm := spm_estimates(images)) is not None:
        images, labels = _label_betas(*spm, trials, tables, options.stimuli, name)
    else:
        images, labels = _label(images, trials, tables, options.stimuli, name)
    labels = _with_map_names(labels, images, options.stimuli)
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


def _label_fits(
    images: list[Image],
    trials: list[pd.DataFrame],
    tables: list[Path],
    stimuli: pd.DataFrame | None,
    name: str,
) -> tuple[pd.DataFrame, str]:
    """GLMsingle's estimates are in the order of presentation, so they never go by position. With a note."""
    designs = designs_of(images)
    if not tables:
        note = "The columns of GLMsingle's design were taken for the stimuli, by their numbers or else in their order."
        return _label(images, [trials_of_design(designs, stimuli, name)], designs, stimuli, name)[1], note
    labels = _label(images, trials, tables, stimuli, name)[1]
    if designs and not columns_for(labels, RUN) and len(runs := read_design(designs).run) == len(labels):
        labels = labels.join(label_table({"run": runs}, len(runs)))
    return labels, ""


def _with_map_names(labels: pd.DataFrame, images: list[Image], stimuli: pd.DataFrame | None) -> pd.DataFrame:
    """CIFTI and GIFTI name their maps, which labels them where those are the names of stimuli."""
    names = [name for image in images for name in image.names]
    if stimuli is None or len(names) != len(labels) or all(name.isdecimal() for name in names):
        return labels
    named = label_table({"map_name": names}, len(names))
    return labels.join(named) if KeySearch(named, stimuli, "").single_keys() else labels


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


def _label(
    images: list[Image],
    trials: list[pd.DataFrame],
    tables: list[Path],
    stimuli: pd.DataFrame | None,
    name: str,
) -> tuple[list[Image], pd.DataFrame]:
    """The images in the order to read them, and the label of each volume."""
    if len(trials) > 1 and len(trials) == len(images) and images[0].count > 1:
        for image, path in zip(images, tables, strict=True):
            if None not in (run_of(image.path), run_of(path)) and run_of(image.path) != run_of(path):
                raise InputError(f"{image.path} and {path} are of different runs. Give each run one of both.")
        trials = [
            fit_trials(table, image.count, stimuli, table_name=path, name=image.path)
            for image, table, path in zip(images, trials, tables, strict=True)
        ]
    table = pd.concat(trials, ignore_index=True, join="inner") if trials else None
    if images[0].count == 1:
        images, table = _label_single_volumes(images, table, stimuli, name)
    elif len(images) > 1:
        _check_one_series(images, r"\d+|(?<=ses-)[a-zA-Z]+")
        _check_no_copies(images)
    count = sum(image.count for image in images)
    labels = label_table({}, count)
    if table is not None:
        labels = fit_trials(table, count, stimuli, table_name=" and ".join(map(str, tables[:2])), name=name)
    runs = [run_of(image.path) for image in images for _ in range(image.count)]
    return images, labels.assign(run=runs) if not columns_for(labels, RUN) and None not in runs else labels


def _label_betas(
    images: list[Image],
    regressors: pd.DataFrame,
    trials: list[pd.DataFrame],
    tables: list[Path],
    stimuli: pd.DataFrame | None,
    name: str,
) -> tuple[list[Image], pd.DataFrame]:
    """SPM's betas lie in the order of the design, which is that of a trial table only if their names say nothing."""
    table = pd.concat(trials, ignore_index=True, join="inner") if trials else None
    is_keyed = stimuli is not None and bool(KeySearch(regressors, stimuli, name).single_keys())
    if table is None or is_keyed:
        return images, regressors
    names = regressors.regressor
    if column := next((title for title in table if names.isin(table[title]).mean() > 1 / 2), None):
        described = (
            table.drop(columns=trial_columns(table)).drop_duplicates(column).set_index(column, drop=False)
        )
        return images, described.reindex(names).fillna("").reset_index(drop=True).join(
            regressors.filter(["run"])
        )
    labels = fit_trials(table, len(images), stimuli, table_name=tables[0], name=name)
    return images, labels if columns_for(labels, RUN) else labels.join(regressors.filter(["run"]))


def _file_column(table: pd.DataFrame) -> str | None:
    column = find_column(table, *FILE_COLUMNS)
    return column if column and table[column].str.contains(r"\.(?:nii|img|hdr|gii)").any() else None


def _label_single_volumes(
    images: list[Image], table: pd.DataFrame | None, stimuli: pd.DataFrame | None, name: str
) -> tuple[list[Image], pd.DataFrame | None]:
    """An image per trial: as the table names them, else by the id in their names, else by their numbers."""
    if table is not None and (column := _file_column(table)):
        table = table[~table[column].isin(NOT_GIVEN)].reset_index(drop=True)
        by_name = defaultdict(list)
        for image in images:
            for file in image.files:
                by_name[file.name].append(image)
        return [_image_named(file, by_name, name) for file in as_strings(table[column])], table.drop(
            columns=column
        )
    paths = [without_side(image.path) for image in images]
    key = None if table is None else _id_column(table, stimuli)
    ids = table[key] if table is not None and key else [] if stimuli is None else stimuli.index
    if (names := named_in(paths, list(ids))) is not None:
        labels = pd.DataFrame({key or "stimulus": names})
        if table is None or key is None:
            return images, labels
        runs, run = [run_of(path) for path in paths], next(iter(columns_for(table, RUN)), "run")
        keys = labels.assign(**{run: runs}) if None not in runs else labels
        shared = [column for column in keys if column in table]
        # An image that averages repetitions from several runs lies in none of them.
        if table.duplicated(shared).any():
            table = table.drop(columns=[column for column in trial_columns(table) if column not in shared])
        return images, keys.merge(table.drop_duplicates(shared), on=shared, how="left").fillna("")
    _check_one_series(images, r"\d+")
    if any("contrast-" in path.name or re.fullmatch(r"[a-zA-Z]\d+", stem_of(path)) for path in paths):
        raise InputError(
            f"{name} has images named after stimuli, such as {paths[0].name}, but not all of them after an id "
            'that is known. Give the ids in --stimuli, or a trial table with a "file" column.'
        )
    return images, table


def _id_column(table: pd.DataFrame, stimuli: pd.DataFrame | None) -> str | None:
    keys = [] if stimuli is None else KeySearch(table, stimuli, "").single_keys()
    by_id = (key.columns[0] for key in keys if key.kind == "id")
    return id_column(table, None) or next(
        (column for column in by_id if "." not in table[column].iloc[0]), None
    )


def _image_named(file: str, by_name: dict[str, list[Image]], name: str) -> Image:
    path = Path(re.sub(r"\.hdr$", ".img", file.replace("\\", "/")))
    found = by_name.get(path.name, [])
    if len(found) > 1:
        found = [image for image in found if image.path.parts[-len(path.parts) :] == path.parts]
    if len(found) != 1:
        raise InputError(f'The trial table names "{file}", but {name} has {len(found)} images of that name.')
    return found[0]


def _check_no_copies(images: list[Image]) -> None:
    """Images of one name are runs if their folders are numbered. Otherwise one is likely an older version."""
    seen: dict[str, Path] = {}
    for image in images:
        other = seen.setdefault(image.path.name, image.path)
        if (
            len({re.sub(r"\d+|(?<=ses-)[a-zA-Z]+", "#", str(path.parent)) for path in (other, image.path)})
            > 1
        ):
            raise InputError(
                f"{other} and {image.path} seem to be two versions of one image. Move one away or, if they are "
                "runs, number their folders."
            )


def _check_one_series(images: list[Image], varying: str) -> None:
    kinds = {re.sub(varying, "#", stem_of(image.path)): image.path for image in images}
    if len(kinds) > 1:
        first, other = list(kinds.values())[:2]
        raise InputError(
            f"{first} and {other} are not numbered as one series. Pick the estimates with a pattern, as in "
            f"--brain='data/sub-{PLACEHOLDER}/*beta*.nii.gz', or name each in a \"file\" column of the trial table."
        )
