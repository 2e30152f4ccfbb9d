"""What language models share with the human brain and with linguistic structure."""

from arcuate.api.decoding import Decoding, decode
from arcuate.api.embedding import embed
from arcuate.api.saving import save
from arcuate.errors import InputError

__all__ = ["Decoding", "InputError", "decode", "embed", "save"]
