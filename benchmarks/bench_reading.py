"""Reading whole-brain files, against the libraries that people use for it.

Usage: python benchmarks/bench_reading.py [--participants 3] [--folder DIR] [JOB ...]
The files hold random numbers, in the layouts and at the size of real data, and take 2 GB for each job.
"""

import argparse
import csv
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure, print_comparison

STIMULI, VOXELS, GRID, TABLE_VOXELS = 384, 200_000, (79, 95, 69), 10_000
TEXTS = [f"Sentence number {n}." for n in range(STIMULI)]


def write_matlab(folder, values, compressed=True):
    from scipy.io import savemat

    variables = {
        "examples": values,
        "keySentences": np.array(TEXTS, dtype=object),
        "labelsPassageForEachSentence": np.arange(STIMULI) // 4 + 1,
        "meta": {"dimensions": GRID, "colToCoord": np.argwhere(brain_mask()) + 1},
    }
    savemat(folder / "examples_384sentences.mat", variables, do_compression=compressed)


def brain_mask():
    """The voxels nearest the middle of the grid."""
    distance = sum((axis / size - 0.5) ** 2 for axis, size in zip(np.indices(GRID), GRID, strict=True))
    return distance.argsort(axis=None).argsort().reshape(GRID) < VOXELS


def write_nifti(folder, values):
    import nibabel

    volumes = np.zeros((*GRID, STIMULI), dtype=np.float32, order="F")
    volumes[brain_mask()] = values.T
    nibabel.Nifti1Image(volumes, np.eye(4)).to_filename(folder / "betas.nii.gz")
    nibabel.Nifti1Image(brain_mask().astype(np.uint8), np.eye(4)).to_filename(folder / "mask.nii.gz")
    trials = pd.DataFrame({"sentence": TEXTS, "passage": np.arange(STIMULI) // 4})
    trials.to_csv(folder / "events.tsv", sep="\t", index=False)


def write_table(folder, values):
    pd.DataFrame(values[:, :TABLE_VOXELS]).to_csv(folder / "responses.csv", index=False)


def write_as_r_does(folder, values):
    table = pd.DataFrame(values[:, :TABLE_VOXELS], TEXTS).add_prefix("V").rename_axis("sentence")
    table.to_csv(folder / "responses.csv", quoting=csv.QUOTE_NONNUMERIC)


def write_tall_table(folder, values):
    table = pd.DataFrame(values[:, :TABLE_VOXELS].reshape(-1, 100)).add_prefix("electrode_")
    table.to_csv(folder / "responses.csv", index=False)


def prepare_files(folder, write, participants):
    for number in range(1, participants + 1):
        if not (own := folder / f"P{number}").exists():
            own.mkdir(parents=True)
            write(own, np.random.default_rng(number).standard_normal((STIMULI, VOXELS)))


def digest(values):
    """A few stimuli's sums over voxels, which do not depend on the voxels' order."""
    return [values[row].sum(dtype=float) for row in (0, 100, -1)]


def arcuate_reads(folder, options):
    from arcuate import read_brain
    from arcuate.data.formats import sources  # noqa: F401 (imports are not timed, for the peers either)

    def job():
        brain = read_brain(folder, **options)
        return [digest(brain[name].values) for name in brain]

    return job


def arcuate_decodes(folder, options):
    from arcuate import decode, read_brain

    features = np.random.default_rng(0).standard_normal((STIMULI, 768))
    decode(features[:, :9], features[:, 9:])
    return lambda: decode(read_brain(folder, **options), features).scores.pairwise_accuracy.mean()


def scipy_reads(folder):
    from scipy.io import loadmat

    return lambda: [digest(loadmat(file)["examples"]) for file in sorted(folder.glob("*/*.mat"))]


def nibabel_reads(folder):
    import nibabel

    files = sorted(folder.glob("*/betas.nii.gz"))
    return lambda: [digest(np.asanyarray(nibabel.load(file).dataobj).T) for file in files]


def nilearn_reads(folder):
    from nilearn.maskers import NiftiMasker

    def masked(file):
        return (
            NiftiMasker(file.with_name("mask.nii.gz"), standardize=None, reports=False).fit().transform(file)
        )

    return lambda: [digest(masked(file)) for file in sorted(folder.glob("*/betas.nii.gz"))]


def pandas_reads(folder, engine="c"):
    tables = (pd.read_csv(file, engine=engine) for file in sorted(folder.glob("*/*.csv")))
    return lambda: [digest(table.select_dtypes("number").to_numpy()) for table in tables]


PANDAS = {
    "pandas.read_csv": pandas_reads,
    "pandas.read_csv, pyarrow": partial(pandas_reads, engine="pyarrow"),
}
JOBS = {
    "matlab": (write_matlab, {}, {"scipy.io.loadmat": scipy_reads}),
    "matlab-uncompressed": (lambda *data: write_matlab(*data, False), {}, {"scipy.io.loadmat": scipy_reads}),
    "nifti": (write_nifti, {"mask": "mask.nii.gz"}, {"nibabel": nibabel_reads, "NiftiMasker": nilearn_reads}),
    "csv": (write_table, {}, PANDAS),
    "csv-quoted": (write_as_r_does, {}, PANDAS),
    "csv-tall": (write_tall_table, {}, PANDAS),
}


def run(name, folder, participants):
    write, options, readers = JOBS[name]
    prepare_files(folder, write, participants)
    ours = measure(arcuate_reads, folder, options, repeats=1)
    peers = {peer: measure(reader, folder, repeats=1) for peer, reader in readers.items()}
    for peer in peers.values():
        np.testing.assert_allclose(ours.answer, peer.answer, rtol=1e-9)
    print_comparison(f"{name}: read {participants} participants", ours, peers)
    if write is write_tall_table:
        return
    decoded = measure(arcuate_decodes, folder, options, repeats=1)
    print_comparison(f"{name}: read and decode, while the peers only read", decoded, peers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--participants", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the files here, for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.jobs:
            folder = (arguments.folder or Path(scratch)) / f"{name}-{arguments.participants}"
            run(name, folder, arguments.participants)
