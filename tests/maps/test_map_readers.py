import h5py
import nibabel
import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2
from nilearn.image import resample_to_img
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from arcuate import InputError, read_brain, read_words

N = 12
STIMULI = pd.DataFrame(
    {"text": [f"Text {n}." for n in range(N)]}, pd.Index([f"s{n}" for n in range(N)], name="stimulus")
)
ORDER = np.random.default_rng(1).permutation(N)
FIT = "TYPED_FITHRF_GLMDENOISE_RR"


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def account(brain):
    return " ".join(brain.attrs["account"])


@pytest.fixture
def grayordinates(files):
    """Three of five vertices on the left, two on the right, and two voxels."""
    axis = cifti2.BrainModelAxis
    voxels = np.zeros((2, 2, 2), dtype=bool)
    voxels[0, 1, 1] = voxels[1, 0, 1] = True
    return (
        axis.from_surface(np.array([0, 2, 3]), 5, "CortexLeft")
        + axis.from_surface(np.array([1, 4]), 5, "CortexRight")
        + axis.from_mask(voxels, "thalamus_left", files.affine)
    )


def test_cifti_rows_follow_their_names_and_labels_their_vertices(files, grayordinates):
    values = noise(N, 7)
    files.cifti("r/P1.dscalar.nii", values[ORDER], grayordinates, cifti2.ScalarAxis(STIMULI.index[ORDER]))
    whole = [
        cifti2.BrainModelAxis.from_surface(np.arange(5), 5, side) for side in ("CortexRight", "CortexLeft")
    ]
    table = {key: (name, (0, 0, 0, 1)) for key, name in enumerate(["???", "A", "B"])}
    codes = [[0, 2, 0, 0, 1, 1, 1, 2, 0, 0], [1] * 10]
    atlas = files.cifti(
        "r/areas.dlabel.nii", codes, whole[0] + whole[1], cifti2.LabelAxis(["fine", "coarse"], table)
    )

    brain = read_brain(files.place("r"), STIMULI, atlas=atlas)

    assert_array_equal(brain["P1"], values)
    assert list(brain["P1"].region) == ["A", "B", "", "B", "A", "", ""]
    assert list(brain["P1"].vertex) == [0, 2, 3, 1, 4, -1, -1]
    assert '"fine", map 1 of the 2' in account(brain)
    assert set(
        read_brain(files.place("r"), STIMULI, atlas=atlas, atlas_map="coarse")["P1"].region[:5].values
    ) == {"A"}


@pytest.mark.parametrize("name", ["P1.{S}.func.gii", "{s}h.P1.func.gii", "P1_hemi-{S}.gii", "{s}h.P1.gii"])
def test_two_hemispheres_are_one_participant_with_regions_apart(files, name):
    values = noise(N, 8)
    for side, own in zip("LR", np.hsplit(values[ORDER], 2), strict=True):
        files.surface("r/" + name.format(S=side, s=side.lower()), own)
        atlas = files.surface(
            f"aparc.{side}.label.gii", [[-1, 1, 1, 2]], {0: "none", 1: "STG", 2: f"only {side}"}
        )
    pd.DataFrame({"stimulus": STIMULI.index[ORDER]}).to_csv(files.place("r/P1.csv"), index=False)

    ((participant, responses),) = read_brain(files.place("r"), STIMULI, atlas=atlas).items()

    assert participant == "P1"
    assert_array_equal(responses, values)
    assert list(responses.region) == [
        "",
        "left STG",
        "left STG",
        "only L",
        "",
        "right STG",
        "right STG",
        "only R",
    ]


def test_a_story_on_surfaces_takes_its_timing_from_header_or_sidecar(files, grayordinates):
    words = read_words(pd.DataFrame({"word": ["a", "b", "c"], "onset": [1.0, 5, 9]}))
    files.cifti(
        "c/sub-01_task-x_bold.dtseries.nii", noise(20, 7), grayordinates, cifti2.SeriesAxis(0, 1.5, 20)
    )
    for side in "LR":
        files.surface(f"g/sub-01_task-x_hemi-{side}_bold.func.gii", noise(20, 4))
        files.place(f"g/sub-01_task-x_hemi-{side}_bold.json").write_text('{"RepetitionTime": 2}')

    for folder, interval, width in [("c", 1.5, 7), ("g", 2, 8)]:
        brain = read_brain(files.place(folder), words)
        assert [take.interval for take in brain.takes["sub-01"]] == [interval]
        assert brain["sub-01"].shape == (20, width)


def test_surfaces_beside_volumes_are_listed_and_not_used(files):
    files.nifti("r/sub-01_betas.nii", noise(2, 2, 2, N))
    files.surface("r/sub-01_hemi-L_betas.func.gii", noise(N, 4))

    brain = read_brain(files.place("r"))

    assert brain["sub-01"].shape == (N, 8)
    assert "hemi-L_betas.func.gii" in account(brain)


def test_maps_of_another_surface_and_damaged_files_are_refused(files):
    responses = files.surface("P.L.func.gii", noise(N, 4))
    with pytest.raises(InputError, match="another surface"):
        read_brain(responses, mask=files.surface("m.L.shape.gii", [np.ones(5)]))
    with pytest.raises(InputError, match="NIfTI image for volumes"):
        read_brain(responses, mask=files.nifti("m.nii", np.ones((2, 2, 1))))
    with pytest.raises(InputError, match="does not fit"):
        read_brain(responses, anatomy=files.mesh("inflated.L.surf.gii", 3))
    responses.write_bytes(responses.read_bytes()[:900])
    with pytest.raises(InputError, match="cut off"):
        read_brain(responses)


def test_real_cifti_and_gifti_equal_nibabels(real_data):
    folder = real_data / "formats"
    labels = folder / "cifti/Conte69.parcellations_VGD11b.6k_fs_LR.dlabel.nii"
    path = folder / "cifti/Conte69.MyelinAndCorrThickness.6k_fs_LR.dscalar.nii"
    (responses,) = read_brain(path, atlas=labels, atlas_map=2).values()
    stored = nibabel.load(labels)
    offsets = np.where(responses.structure == "cortex_right", 5762, 0)
    codes = stored.get_fdata()[1, responses.vertex + offsets]

    assert_array_equal(responses, nibabel.load(path).get_fdata())
    assert list(responses.region.values) == [
        stored.header.get_axis(0).label[1][code][0] if code else "" for code in codes
    ]
    assert [one.shape for one in read_brain(folder / "cifti/ones.dscalar.nii").values()] == [(1, 91282)]
    (series,) = read_brain(folder / "gifti/task.func.gii").values()
    assert_array_equal(series, nibabel.load(folder / "gifti/task.func.gii").agg_data().T[:, series.vertex])


@pytest.mark.parametrize("version", ["hdf5", "5", "7.3"])
def test_glmsingle_is_read_by_its_trials_and_placed_by_the_mask(files, version):
    betas, shown = noise(2, 3, 4, 2 * N), np.r_[ORDER, ORDER[::-1]]
    for stem, values in [(FIT, betas), ("TYPEB_FITHRF", -betas)]:
        if version == "5":
            savemat(files.place(f"r/sub-01/{stem}.mat"), {"modelmd": values, "R2": values[..., 0]})
        elif version == "hdf5":
            with h5py.File(files.place(f"r/sub-01/{stem}.hdf5"), "w") as store:
                store["betasmd"] = values
        else:
            with h5py.File(path := files.place(f"r/sub-01/{stem}.mat"), "w", userblock_size=512) as store:
                store["modelmd"] = values.T
                store["modelmd"].attrs["MATLAB_class"] = np.bytes_("single")
            with path.open("r+b") as file:
                file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    mask = files.nifti("mask.nii", np.ones((2, 3, 4)))
    with pytest.raises(InputError, match="does not say of which stimulus"):
        read_brain(files.place("r"), STIMULI)
    if version == "hdf5":
        np.save(files.place("r/sub-01/DESIGNINFO.npy"), {"stimorder": shown})
        table = pd.DataFrame({"stimulus": STIMULI.index[shown], "run": np.repeat([1, 2], N)})
        table.to_csv(files.place("r/sub-01/trials.csv"), index=False)
    else:
        savemat(files.place("r/sub-01/DESIGNINFO.mat"), {"stimorder": shown + 1.0, "numtrialrun": [N, N]})

    responses = read_brain(files.place("r"), STIMULI, mask=mask, centre_runs=False)["sub-01"]

    trials = betas[responses.i, responses.j, responses.k].T
    assert_allclose(responses, [trials[shown == number].mean(axis=0) for number in range(N)], atol=1e-6)
    assert_array_equal(responses.attrs["affine"], files.affine)
    assert set(responses.run.values) == {"1+2"}


def test_glmsingles_pickle_is_refused_with_a_way_out_that_works(files, monkeypatch):
    betas = noise(5, 1, 1, N)
    np.save(path := files.place(f"{FIT}.npy"), {"betasmd": betas})
    with pytest.raises(InputError, match="wanthdf5") as refusal:
        read_brain(path)
    monkeypatch.chdir(path.parent)
    exec(str(refusal.value).partition("trust: ")[2], {"h5py": h5py, "numpy": np})
    STIMULI.to_csv("order.csv")

    assert_array_equal(read_brain("betas.hdf5", STIMULI, trials="order.csv")["betas"], betas[:, 0, 0].T)


@pytest.mark.parametrize(
    "steps", [[-3.0, 3, 3], [3.0, 3, 3], [1.3, 2.1, 1.7]], ids=["shifted", "flipped", "finer"]
)
def test_an_atlas_on_another_grid_gives_nilearns_regions(files, steps):
    affine = nibabel.affines.from_matvec(np.diag(steps), [15 if steps[0] < 0 else -3, -12.1, 3.1])
    atlas = files.nifti(
        "atlas.nii", np.random.default_rng(2).integers(1, 6, (16, 14, 14)).astype(np.int16), affine
    )
    betas = files.nifti("P.nii", noise(4, 5, 4, N))

    brain = read_brain(betas, atlas=atlas)

    expected, responses = resample_to_img(atlas, betas, interpolation="nearest").get_fdata(), brain["P"]
    assert_array_equal(responses.region.astype(int), expected[responses.i, responses.j, responses.k])
    assert "nearest neighbour" in account(brain)


def test_an_atlas_of_another_space_is_refused(files):
    with pytest.raises(InputError, match="Register"):
        read_brain(
            files.nifti("P_space-T1w.nii", noise(2, 2, 2, N)),
            atlas=files.nifti("space-MNI152_a.nii", np.ones((3, 3, 3))),
        )


def test_each_localiser_keeps_the_top_of_each_parcel(files):
    statistics = {
        name: np.random.default_rng(n).normal(size=(2, 4, 5)) for n, name in enumerate(["01", "02"])
    }
    for name, statistic in statistics.items():
        files.nifti(f"r/sub-{name}/betas.nii", noise(2, 4, 5, N) + int(name))
        files.nifti(f"r/sub-{name}/t.nii", statistic)
    atlas = files.nifti("parcels.nii", np.indices((2, 4, 5), dtype=np.int16)[0] + 1)

    brain = read_brain(files.place("r"), atlas=atlas, localiser="sub-{participant}/t.nii", top=0.15)

    for name, statistic in statistics.items():
        own = brain[f"sub-{name}"]
        highest = np.sort(statistic.reshape(2, -1))[:, -3:]
        assert sorted(statistic[own.i, own.j, own.k]) == sorted(highest.ravel())
    with pytest.raises(InputError, match="localiser"):
        read_brain(files.place("r"), top=0.1)


@pytest.mark.parametrize(
    ("header", "columns", "expected"),
    [
        (None, None, [2, 5, 9]),
        (None, ["1"], [5]),
        (["9", "2", "5"], None, [9, 2, 5]),
        (["roi_0", "roi_1", "roi_2"], ["roi_2"], [9]),
        (["mtg", "IFG"], None, [9, 2]),
        (["5.0", "9.0"], None, [5, 9]),
    ],
)
def test_columns_find_their_parcels(files, header, columns, expected):
    atlas = files.nifti("r/atlas.nii", np.array([[[0, 9], [2, 5]]], dtype=np.int16))
    names = files.place("names.tsv")
    names.write_text("index\tname\n2\tIFG\n5\tSTG\n9\tMTG\n")
    if header is None:
        np.save(files.place("r/P1.npy"), noise(N, 3))
    else:
        pd.DataFrame(noise(N, len(header)), STIMULI.index, header).to_csv(files.place("r/P1.csv"))

    responses = read_brain(files.place("r"), STIMULI, atlas=atlas, atlas_labels=names, columns=columns)["P1"]

    assert list(responses.parcel) == expected
    assert list(responses.region) == [{2: "IFG", 5: "STG", 9: "MTG"}[code] for code in expected]
    with pytest.raises(InputError, match=r"4 columns, but .* 3 regions"):
        read_brain(noise(N, 4), atlas=atlas)["participant-1"]


def test_parcellated_cifti_is_a_table_of_regions(files, grayordinates):
    parcels = cifti2.ParcelsAxis.from_brain_models([("A", grayordinates[:2]), ("B", grayordinates[2:5])])
    responses = read_brain(files.cifti("P.pscalar.nii", noise(N, 2), parcels))["P"]

    assert_array_equal(responses, noise(N, 2))
    assert list(responses.region) == ["A", "B"]
