import h5py
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def stimuli():
    """24 sentences in 8 passages, whose ids sort differently as text and as numbers."""
    return pd.DataFrame(
        {"text": [f"Sentence number {n} isn't long." for n in range(24)], "passage": np.arange(24) // 3 + 1},
        index=pd.Index([f"s{n + 1}" for n in range(24)], name="stimulus"),
    )


@pytest.fixture
def responses():
    """Two participants' 24 by 6 matrices, in eighths, which every format stores exactly."""
    rng = np.random.default_rng(0)
    return {name: (rng.integers(-400, 400, (24, 6)) * 2 + 1) / 8 for name in ("sub-01", "sub-02")}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def save_v73():
    """Writes arrays, strings, lists (cell arrays) and dicts (structs) as MATLAB's -v7.3 lays them out."""

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, inner in value.items():
                put(node, field, inner)
        elif isinstance(value, list):
            store = group.file.require_group("#refs#")
            references = [put(store.create_group(str(len(store))), "cell", cell).ref for cell in value]
            node, kind = group.create_dataset(name, data=[references], dtype=h5py.ref_dtype), "cell"
        elif isinstance(value, str):
            node, kind = group.create_dataset(name, data=[[ord(c)] for c in value], dtype="u2"), "char"
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value).T.astype(float)), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    def save(path, variables):
        with h5py.File(path, "w", userblock_size=512) as file:
            for name, value in variables.items():
                put(file, name, value)
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")

    return save
