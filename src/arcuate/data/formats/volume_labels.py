"""Which trial each volume of a participant's images estimates."""

import re
from collections import defaultdict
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
from arcuate.data.formats.glmsingle import designs_of, read_design, trials_of_design
from arcuate.data.formats.images import (
    Image,
    without_side,
)
from arcuate.data.formats.naming import (
    PLACEHOLDER,
    stem_of,
)
from arcuate.data.formats.trials import (
    FILE_COLUMNS,
    fit_trials,
    named_in,
    run_of,
)
from arcuate.data.keys import KeySearch
from arcuate.data.recordings import label_table
from arcuate.errors import InputError


def label_fits(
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
        return label_volumes(images, [trials_of_design(designs, stimuli, name)], designs, stimuli, name)[
            1
        ], note
    labels = label_volumes(images, trials, tables, stimuli, name)[1]
    if designs and not columns_for(labels, RUN) and len(runs := read_design(designs).run) == len(labels):
        labels = labels.join(label_table({"run": runs}, len(runs)))
    return labels, ""


def with_map_names(labels: pd.DataFrame, images: list[Image], stimuli: pd.DataFrame | None) -> pd.DataFrame:
    """CIFTI and GIFTI name their maps, which labels them where those are the names of stimuli."""
    names = [name for image in images for name in image.names]
    if stimuli is None or len(names) != len(labels) or all(name.isdecimal() for name in names):
        return labels
    named = label_table({"map_name": names}, len(names))
    return labels.join(named) if KeySearch(named, stimuli, "").single_keys() else labels


def label_volumes(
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


def label_betas(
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


def file_column(table: pd.DataFrame) -> str | None:
    column = find_column(table, *FILE_COLUMNS)
    return column if column and table[column].str.contains(r"\.(?:nii|img|hdr|gii)").any() else None


def _label_single_volumes(
    images: list[Image], table: pd.DataFrame | None, stimuli: pd.DataFrame | None, name: str
) -> tuple[list[Image], pd.DataFrame | None]:
    """An image per trial: as the table names them, else by the id in their names, else by their numbers."""
    if table is not None and (column := file_column(table)):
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
