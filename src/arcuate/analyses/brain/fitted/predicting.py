"""What ``arcuate predict`` asks of a fitted model, as results that can be saved."""

from typing import Any

import pandas as pd
import xarray as xr

from arcuate.analyses.brain.fitted import Decoder, Encoder, Fitted
from arcuate.analyses.brain.fitted.decoding import ranked_candidates
from arcuate.analyses.brain.fitted.extremes import Searched, extremes_among, texts_to_search
from arcuate.analyses.brain.fitted.new_texts import features_of
from arcuate.analyses.brain.fitted.options import Running
from arcuate.analyses.brain.fitted.outcomes import PredictionResult
from arcuate.data.brain import Brain
from arcuate.results.result import new_provenance


def _result(
    fitted: Fitted, options: dict[str, Any], account: list[str], n_texts: int, n_unread: int = 0, **found: Any
) -> PredictionResult:
    empty: dict[str, Any] = dict.fromkeys(PredictionResult.table_names(), pd.DataFrame()) | {
        "predictions": {}
    }
    provenance = new_provenance(
        "predict",
        options,
        account=account,
        features=fitted.recipe.description,
        rows=fitted.recipe.rows,
        n_texts=n_texts,
        n_unread=n_unread,
        inputs={"training": fitted.provenance},
    )
    return PredictionResult(**empty | found, provenance=provenance)


def _as_table(name: str, array: xr.DataArray) -> pd.DataFrame:
    kept = ["stimulus", "text", "time", "region", "lag"]
    table = array.drop_vars(set(array.coords) - set(kept)).to_dataframe("prediction").reset_index()
    return table.assign(participant=name).filter(["participant", *kept, "prediction"])


def encoded_texts(
    encoder: Encoder, texts: Any, options: dict[str, Any], running: Running, account: list[str]
) -> PredictionResult:
    """`options` has `corpus`, `length`, `by`, `region`, `participant` and `count`."""
    recipe, choice = encoder.recipe, [options[name] for name in ("region", "participant", "count")]
    if options["corpus"]:
        search = texts_to_search(recipe, texts, options["corpus"], options["length"], running)
        extremes = extremes_among(encoder, search, *choice)
        n_texts, n_unread = extremes.attrs["n_texts"], extremes.attrs["n_unread"]
        return _result(encoder, options, account, n_texts, n_unread, extremes=extremes)
    features = features_of(texts, recipe, running)
    regions = encoder.predict(features, by="region")
    return _result(
        encoder,
        options,
        account,
        len(features),
        regions=pd.concat([_as_table(*entry) for entry in regions.items()], ignore_index=True),
        extremes=pd.DataFrame()
        if recipe.rows == "samples"
        else extremes_among(encoder, Searched([features]), *choice),
        predictions=encoder.predict(features) if options["by"] == "voxel" else {},
    )


def decoded_responses(
    decoder: Decoder, brain: Brain, texts: Any, options: dict[str, Any], running: Running, account: list[str]
) -> PredictionResult:
    """`options` has `participant` and `count`. Without `texts` there are only the vectors."""
    predictions = decoder.predict(brain, participant=options["participant"])
    if texts is None:
        return _result(decoder, options, account, 0, predictions=predictions)
    candidates = ranked_candidates(decoder, predictions, texts, options["count"], running)
    n_texts = candidates.attrs["n_texts"]
    return _result(decoder, options, account, n_texts, predictions=predictions, candidates=candidates)
