"""What language models share with the human brain and with linguistic structure."""

from arcuate.errors import InputError

__all__ = ["InputError"]
