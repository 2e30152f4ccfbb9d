import re

import numpy as np
import xarray as xr

from arcuate.cli import main
from arcuate.data.writing import write_features


def shown(capsys, *arguments):
    assert main(["inspect", *map(str, arguments)]) == 0
    return re.sub(r" +", " ", capsys.readouterr().out)


def test_responses_are_shown_as_matched_with_what_is_missing(tmp_path, capsys):
    (tmp_path / "s.csv").write_text("id,text,passage\na,First.,1\nb,Second.,1\nc,Third.,2\n")
    (tmp_path / "P1.csv").write_text("id,repetition,IFG,MFG,AG\nb,1,1.5,0,\na,1,4.5,0,1.5\nb,2,3.5,0,2.5\n")

    text = shown(capsys, tmp_path / "P1.csv", "--stimuli", tmp_path / "s.csv")

    assert "P1 2 1 3 1 1 1 to 2 0 id" in text
    assert 'Groups: 2 by "passage", of 1 to 2 stimuli.' in text
    assert 'Regions: 3: "IFG", "MFG", "AG".' in text
    assert '"P1" has no response to "c".' in text
    assert "b Second. 1, 3 2.5 0 nan" in text


def test_stimuli_and_features_are_told_from_responses(tmp_path, capsys):
    (tmp_path / "s.txt").write_text("One, two and 3.\nFour.\n")
    features = xr.DataArray(np.ones((2, 3, 4)), {"layer": [0, 6]}, ("layer", "stimulus", "unit"))
    write_features(features, tmp_path / "f.nc")

    assert "row-1 One, two and 3." in shown(capsys, tmp_path / "s.txt")
    assert "Features: 2 (layer) by 3 (stimulus) by 4 (unit)." in shown(capsys, tmp_path / "f.nc")


def test_a_bad_path_exits_with_2(tmp_path, capsys):
    assert main(["inspect", str(tmp_path / "absent.csv")]) == 2
    assert "There is no file" in capsys.readouterr().err
