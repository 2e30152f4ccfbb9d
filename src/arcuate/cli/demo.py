from pathlib import Path

from arcuate.api.decoding import DecodeResult
from arcuate.api.pairs import PairsResult
from arcuate.api.saving import check_out
from arcuate.cli.showing import show_and_save
from arcuate.study.demo import demo_decoding, demo_pairs

NEXT_STEPS = """
With your own data:

  arcuate decode --stimuli stimuli.csv --brain responses/ --model {encoder} --layers all --out results/
  arcuate pairs --stimuli items.csv --model {causal} --out pairs/"""


def demo(
    *,
    out: Path = Path("arcuate-demo"),
    encoder: str = "google-bert/bert-base-uncased",
    causal: str = "openai-community/gpt2",
) -> None:
    """See arcuate at work, with no data of your own. The first run downloads about 1 GB of models.

    Parameters
    ----------
    out
        The folder for the decoding results. The minimal pairs go into its subfolder, pairs.
    encoder
        The model that is decoded.
    causal
        The model from which the participants are simulated. Both models take the minimal-pair test.
    """
    check_out(out, DecodeResult)
    check_out(out / "pairs", PairsResult)
    print(f"Part 1 of 2: decoding {encoder} from participants simulated from {causal}.\n", flush=True)
    show_and_save(demo_decoding(encoder, causal), out)
    print("\nPart 2 of 2: do the two models know who did what to whom?\n", flush=True)
    show_and_save(demo_pairs(encoder, causal), out / "pairs")
    print(NEXT_STEPS.format(encoder=encoder, causal=causal))
