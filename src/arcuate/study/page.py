"""The report of a study: every analysis's answer and main figure, then the rest of their reports."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from arcuate.analyses.probe.charts import trajectory_chart
from arcuate.results.page import MOST_FINDINGS, Chart, Page, Section, Table

MOST_TOLD_IN_FULL = 4


def study_page(
    pages: Mapping[str, Page],
    accounts: Mapping[str, list[str]],
    probes: Mapping[str, pd.DataFrame],
    static: Mapping[str, float],
    analyses: pd.DataFrame,
    failures: pd.DataFrame,
    provenance: Mapping[str, Any],
    roles: Table | None,
    models: Sequence[str],
) -> Page:
    """`probes` are the scores of those fine-tunings that were probed as they learnt, and `static` of word vectors."""
    notes = [provenance["options"]["note"]] if provenance["options"]["note"] else []
    notes += [
        f"{row.analysis} is missing, because this failed: {row.waits_for}."
        for row in analyses[~analyses.complete].itertuples()
    ]
    sections = [Section("Who did what to whom, side by side", [roles], is_open=True)] if roles else []
    if len(failures):
        shown = failures.rename(columns=str.capitalize)
        sections.append(
            Section(
                "What is missing", [Table(shown, "The same command runs these tasks again.")], is_open=True
            )
        )
    if len(probes) > 1:
        scores = pd.concat(
            [table.assign(task=name.removeprefix("finetune-")) for name, table in probes.items()]
        )
        sections.append(
            Section(
                "Syntax over fine-tuning",
                [replace(trajectory_chart(scores, static), name="probes")],
                is_open=True,
            )
        )
    said: set[str] = set()
    told = MOST_FINDINGS if len(pages) <= MOST_TOLD_IN_FULL else 2
    for name, page in pages.items():
        # The figure above shows every task's probes.
        kept_sections = [
            part
            for part in page.sections
            if not (part.heading == "Syntax" and name in probes and len(probes) > 1)
        ]
        sections += _sections(
            name,
            replace(
                page,
                sections=kept_sections,
                findings=page.findings[told:],
                notes=[note for note in page.notes if note not in said],
            ),
            accounts[name],
            models,
        )
        said.update(page.notes)
    kept = (
        f" The study's provenance.json holds the text of {file['file']}."
        if (file := provenance.get("study"))
        else ""
    )
    contents = pd.DataFrame(
        {
            "Analysis": analyses.analysis,
            "Contents": [pages[name].title if name in pages else "missing" for name in analyses.analysis],
        }
    )
    caption = (
        f"Complete: {len(pages)} of {len(analyses)}. Each analysis has its tables in a folder of its name."
    )
    return Page(
        title=provenance["options"]["title"],
        findings=[
            f"{name}: {' '.join(page.findings[:told])}" for name, page in pages.items() if page.findings
        ],
        notes=notes,
        headline=Table(contents, caption),
        sections=sections,
        methods="Each analysis gives its own methods above, and its options and the hashes of its inputs in its "
        f"folder's provenance.json.{kept}",
    )


def _sections(name: str, page: Page, account: list[str], models: Sequence[str]) -> list[Section]:
    def named(block: str | Chart | Table) -> str | Chart | Table:
        return (
            replace(block, name=f"{name}-{block.name}", models=models) if isinstance(block, Chart) else block
        )

    main = page.charts[:1]
    notes = [f"Note: {note}" for note in page.notes]
    details: list[str | Chart | Table] = [
        page.headline,
        *page.details,
        "\n".join(["What was read:", *account]),
    ]
    folded = [
        (part.heading, [block for block in part.blocks if not any(block is chart for chart in main)])
        for part in page.sections
    ]
    return [
        Section(f"{name}: {page.title}", [*page.findings, *map(named, main), *notes], is_open=True),
        Section(f"{name}: The main table", details),
        *(Section(f"{name}: {heading}", [named(block) for block in blocks]) for heading, blocks in folded),
        Section(f"{name}: Methods", [page.methods]),
    ]
