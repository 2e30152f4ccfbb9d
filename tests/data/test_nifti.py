import nibabel
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from arcuate import InputError, read_brain
from arcuate.data import limits
from arcuate.data.formats.atlases import read_region_names

GRID = (3, 4, 5)
AFFINE = np.array([[-2.0, 0, 0, 9], [0, 2, 0, -8], [0, 0, 3, 7], [0, 0, 0, 1]])
ORDERS = {name: np.random.default_rng(n).permutation(24) for n, name in enumerate(["sub-01", "sub-02"])}


@pytest.fixture
def save(tmp_path):
    def save(name, content, affine=AFFINE):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            nibabel.Nifti1Image(content, affine).to_filename(path)
        else:
            pd.DataFrame(content).to_csv(path, sep="\t", index=False)
        return path

    return save


@pytest.fixture
def betas():
    """An estimate for each of the 24 stimuli, along the last axis."""
    return np.random.default_rng(0).normal(size=(*GRID, 24)).astype(np.float32)


def assert_voxels(responses, betas, **tolerance):
    assert_allclose(responses, betas[responses.i, responses.j, responses.k].T, **tolerance)


def test_each_participant_has_their_own_order_mask_and_atlas(tmp_path, save, stimuli, betas):
    for n, (name, order) in enumerate(ORDERS.items()):
        save(f"{name}/func/{name}_task-read_betas.nii.gz", betas[..., order])
        save(f"{name}/anat/{name}_T1w.nii.gz", np.ones((6, 6, 6)))
        save(
            f"{name}/func/{name}_task-read_events.tsv",
            {"onset": range(24), "trial_type": stimuli.index[order]},
        )
        save(f"{name}/{name}_lang.nii.gz", (np.indices(GRID)[0] == n).astype("u1"))
        save(f"{name}/{name}_parcels.nii.gz", (np.indices(GRID)[1] * 10).astype("i2"))
    save("names.tsv", {"index": [10, 20, 30], "name": ["left IFG", "MFG", "AntTemp"]})

    brain = read_brain(
        tmp_path,
        stimuli,
        mask="sub-{participant}_lang.nii.gz",
        atlas="sub-{participant}_parcels.nii.gz",
        atlas_labels=tmp_path / "names.tsv",
    )

    assert list(brain) == list(ORDERS)
    for n, responses in enumerate(brain.values()):
        assert responses.shape == (24, 20)
        assert set(responses.i.values) == {n}
        assert_voxels(responses, betas)
        assert_array_equal(responses.region, np.array(["", "left IFG", "MFG", "AntTemp"])[responses.j])
        assert_array_equal(responses.attrs["affine"], AFFINE)


def test_runs_are_centred_and_fixations_need_no_volume(tmp_path, save, stimuli, betas):
    for run, rows in [(2, slice(0, 12)), (10, slice(12, 24))]:
        save(f"sub-01/sub-01_run-{run}_betas.nii", betas[..., rows] + 100 * run)
        files = ["n/a", *(f"stimuli/{name}.wav" for name in stimuli.index[rows])]
        save(
            f"sub-01/sub-01_run-{run}_events.tsv",
            {"trial_type": ["rest"] + ["sentence"] * 12, "stim_file": files},
        )
    halves = betas.reshape(*GRID, 2, 12)

    responses = read_brain(tmp_path, stimuli)["sub-01"]

    assert_voxels(responses, (halves - halves.mean(-1, keepdims=True)).reshape(betas.shape), atol=2e-4)
    assert list(responses.run) == ["2"] * 12 + ["10"] * 12


@pytest.mark.parametrize("naming", ["numbers", "ids", "ids beside a table", "file column"])
def test_an_image_per_trial_finds_its_stimulus(tmp_path, save, stimuli, betas, naming):
    order = ORDERS["sub-01"]
    table = stimuli.iloc[order].reset_index()
    names = [
        f"{name}.nii" if "ids" in naming else f"beta_{n + 1}.nii" for n, name in enumerate(table.stimulus)
    ]
    for name, row in zip(names, order, strict=True):
        save(f"P1/{name}", betas[..., row])
    save("P1/mask.nii", np.ones(GRID))
    if naming != "ids":
        save("P1/trials.tsv", table.assign(file=names)[::-1] if naming == "file column" else table)

    assert_voxels(read_brain(tmp_path, stimuli)["P1"], betas)


def test_one_table_may_serve_all_and_give_the_stimuli(tmp_path, save, stimuli, betas):
    for name, order in ORDERS.items():
        save(f"data/{name}_betas.nii", betas[..., order])
        save(f"data/{name}_tvalues.nii", -betas)
    tables = [stimuli.iloc[order].assign(subject=int(name[-1])) for name, order in ORDERS.items()]
    save("data/trials.tsv", pd.concat(tables).reset_index())

    with pytest.raises(InputError, match="not numbered as one series"):
        read_brain(tmp_path / "data")
    brain = read_brain(tmp_path / "data/sub-{participant}_betas.nii")

    assert brain.stimuli.loc[stimuli.index].equals(stimuli)
    assert_voxels(brain["sub-02"].sel(stimulus=stimuli.index), betas)


def test_without_a_mask_every_voxel_that_ever_has_a_value_is_kept(save, betas):
    betas[0], betas[1, 0] = 0, np.nan
    betas[2, 0, 0, 0], betas[2, 1, 1, 0] = 0, np.nan

    responses = read_brain(save("P.nii.gz", betas))["P"]

    assert responses.sizes["voxel"] == 35
    assert_voxels(responses, betas)


@pytest.mark.parametrize("order", "<>")
def test_scaled_integers_equal_nibabel(tmp_path, betas, order):
    image = nibabel.Nifti1Image(betas + 50, AFFINE, nibabel.Nifti1Header(endianness=order))
    image.set_data_dtype("i2")
    image.to_filename(tmp_path / "P.nii.gz")

    assert_voxels(read_brain(tmp_path)["P"], nibabel.load(tmp_path / "P.nii.gz").get_fdata(), rtol=1e-6)


@pytest.mark.parametrize(
    ("mask", "affine", "message"),
    [
        (np.ones(GRID), np.diag([2.0, 2, 3, 1]), "another grid.*selects no voxel"),
        (np.ones(GRID), np.eye(4), "affines differ"),
        (np.zeros(GRID), AFFINE, "selects no voxel"),
        (np.full(GRID, 0.3), AFFINE, "Threshold it"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused_at_once(save, betas, mask, affine, message):
    with pytest.raises(InputError, match=message):
        read_brain(save("P.nii", betas), mask=save("m.nii", mask, affine))


def test_bad_trial_tables_are_refused_at_once(tmp_path, save, stimuli, betas):
    for name in ORDERS:
        save(f"{name}/betas.nii", betas)
    save("sub-01/events.tsv", {"stimulus": stimuli.index})
    with pytest.raises(InputError, match='no trial table for "sub-02"'):
        read_brain(tmp_path, stimuli)

    save("sub-02/events.tsv", {"stimulus": stimuli.index[:20]})
    with pytest.raises(InputError, match=r"24 estimates, but .* lists 20 trials"):
        read_brain(tmp_path, stimuli)


def test_a_table_of_another_name_is_not_passed_over(tmp_path, save, stimuli, betas):
    save("sub-01/betas.nii", betas[..., ::-1])
    save("sub-01/order.tsv", {"stimulus": stimuli.index[::-1]})

    with pytest.raises(InputError, match=r"order.tsv .*`trials`"):
        read_brain(tmp_path, stimuli)
    assert_voxels(read_brain(tmp_path, stimuli, trials="order.tsv")["sub-01"], betas)


@pytest.mark.parametrize("name", ["P.nii", "P.nii.gz"])
@pytest.mark.parametrize("kept", [100, 3000])
def test_a_cut_off_image_is_refused(save, betas, name, kept):
    path = save(name, betas)
    path.write_bytes(path.read_bytes()[:kept])

    with pytest.raises(InputError, match="cut off"):
        read_brain(path)["P"]


def test_size_is_checked_from_the_header(save, betas, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 1000)

    with pytest.raises(InputError, match="3 by 4 by 5 by 24, and the limit"):
        read_brain(save("P.nii.gz", betas))


@pytest.mark.filterwarnings("ignore:::nilearn", "ignore:.*mask was given at masker creation")
def test_estimates_from_nilearns_first_level_model_equal_its_masker(tmp_path, save, stimuli):
    from nilearn.glm.first_level import FirstLevelModel

    stimuli = stimuli[:6]
    events = pd.DataFrame({"onset": np.arange(6) * 12.0, "duration": 2.0, "trial_type": stimuli.index[::-1]})
    bold = nibabel.Nifti1Image(np.random.default_rng(0).normal(100, size=(*GRID, 50)), AFFINE)
    mask = save("mask.nii.gz", (np.indices(GRID)[2] > 1).astype("u1"))
    model = FirstLevelModel(t_r=2.0, mask_img=mask, noise_model="ols").fit(bold, events)
    save("sub-01/sub-01_task-read_events.tsv", events)
    effects = []
    for name in stimuli.index:
        maps = model.compute_contrast(name, output_type="all")
        effects.append(maps["effect_size"])
        for stat, kind in [("effect", "effect_size"), ("z", "z_score")]:
            maps[kind].set_data_dtype(float)  # nilearn 0.13 would round them to the type of the mask.
            maps[kind].to_filename(
                tmp_path / f"sub-01/sub-01_task-read_contrast-{name}_stat-{stat}_statmap.nii.gz"
            )

    for options in ({}, {"mask": mask}):
        responses = read_brain(tmp_path, stimuli, **options)["sub-01"]
        assert_allclose(responses.sortby(["i", "j", "k"]), model.masker_.transform(effects))


def test_a_flat_folder_names_participants_without_the_ending_they_share(tmp_path, save, stimuli, betas):
    for name, order in zip(["M01", "M02"], ORDERS.values(), strict=True):
        save(f"{name}_betas.nii", betas[..., order])
        save(f"{name}_trials.tsv", {"sentence": stimuli.text.iloc[order]})
        save(f"{name}_lang.nii", np.ones(GRID))

    brain = read_brain(tmp_path, stimuli, mask="{participant}_lang.nii")

    assert list(brain) == ["M01", "M02"]
    assert [file.name for file in brain.files["M02"]] == ["M02_betas.nii", "M02_trials.tsv", "M02_lang.nii"]
    assert_voxels(brain["M02"], betas)


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        ("1 BA 44\n2 BA 45", ["BA 44", "BA 45"]),
        ("1 BA 44\n2 STG", ["BA 44", "STG"]),
        ("1 Precentral_L 2001\n2 Precentral_R 2002", ["Precentral_L", "Precentral_R"]),
        ("1 ctx-lh-insula 255 192 32 0\n2 ctx-lh-cuneus 220 20 100 0", ["ctx-lh-insula", "ctx-lh-cuneus"]),
    ],
)
def test_a_number_in_a_regions_name_stays_and_a_code_after_it_goes(tmp_path, lines, names):
    (tmp_path / "atlas.txt").write_text(lines)
    assert read_region_names(tmp_path / "atlas.txt", np.array([1, 2])) == dict(enumerate(names, start=1))
