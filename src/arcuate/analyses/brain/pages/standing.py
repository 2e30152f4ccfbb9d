"""Whether a score is above chance."""

import pandas as pd

from arcuate.numerics.permutation import holm
from arcuate.results.scores import Scores

ABOVE, BELOW, AT_CHANCE = "scores above chance", "scores below chance", "cannot be told from chance"


def standings(scores: Scores, table: pd.DataFrame, *, together: bool = False) -> pd.Series:
    """How each row of a summary stands to chance. Rows that one claim counts `together` are corrected as a family."""
    name, p_chance = scores.metrics[0].column, table.p_chance
    lead, p_above = table[name] - table[f"chance_{name}"], table.get("p_familywise" if together else "p")
    if together:
        p_chance = pd.Series(holm(p_chance.to_numpy()), table.index)
    # A score without any spread has no p, and differs from chance all the same.
    differs = (p_chance < scores.alpha) | (table.p_chance.isna() & table[f"{name}_low"].notna())
    above = differs & (lead > 0)
    if p_above is not None:
        above = above.where(p_above.isna(), p_above <= scores.alpha)
    found = pd.Series(AT_CHANCE, table.index).mask(differs & (lead < 0), BELOW).mask(above, ABOVE)
    return found.mask(lead.isna(), "cannot be scored")
