"""What RSA needs in memory and on disk, which grows with the square of the stimuli."""

import shutil
import tempfile

from arcuate.analyses.brain.arranging import arranged
from arcuate.analyses.brain.memory import FEWER_STIMULI
from arcuate.analyses.brain.rsa.options import RsaOptions
from arcuate.analyses.inputs import Inputs
from arcuate.errors import InputError
from arcuate.memory import check_memory
from arcuate.numerics.dissimilarity import HELD_BYTES, stored_type

# All are measured, for each cell of the square matrix.
BYTES_BETWEEN_MODELS = 10
BYTES_AGAINST_BRAINS, BYTES_PER_PARTICIPANT = 44, 9


def check_room(inputs: Inputs, options: RsaOptions) -> None:
    inputs, each = arranged(inputs, options), BYTES_BETWEEN_MODELS
    if inputs.brain:
        each = BYTES_AGAINST_BRAINS + BYTES_PER_PARTICIPANT * len(inputs.brain)
    check_memory("RSA", lambda count: each * count**2, len(inputs.stimuli), "stimuli", FEWER_STIMULI)


def check_room_for_vectors(count: int, length: int) -> None:
    needed, folder = count * length * stored_type(length).itemsize, tempfile.gettempdir()
    if needed > HELD_BYTES and needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The distances of {count:,} representations need {needed / 1e9:,.1f} GB of temporary space, and {folder} "
            f"has {free / 1e9:,.1f} GB. Set TMPDIR to a larger disk, or ask for fewer --layers."
        )
