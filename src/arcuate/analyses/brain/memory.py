"""What decoding and encoding need in memory, estimated from the shapes before any solver starts."""

from dataclasses import replace

from arcuate.memory import check_memory
from arcuate.numerics.ridge.choice import Shapes, least_bytes

FEWER_STIMULI = "Select fewer with --where"
FEWER_VOXELS = "Choose some with --region or --mask"


def check_weights(n_units: int, n_voxels: int) -> None:
    """They are copied once, as they are put in order or saved."""
    check_memory("Holding the weights", lambda count: 8 * n_units * count, n_voxels, "voxels", FEWER_VOXELS)


def check_ridge(job: str, shapes: Shapes, further_per_row: float) -> None:
    """`further_per_row` is what the analysis holds beside the solver, in bytes."""

    def bytes_for(n_rows: int) -> float:
        share = n_rows / shapes.n_rows
        fewer = replace(
            shapes, n_rows=n_rows, n_trained=shapes.n_trained * share, n_tested=shapes.n_tested * share
        )
        return least_bytes(fewer) + further_per_row * n_rows

    check_memory(job, bytes_for, shapes.n_rows, "stimuli", FEWER_STIMULI)
