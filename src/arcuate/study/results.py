"""What a study gives, and how it is saved."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcuate.analyses.probe import ProbeResult
from arcuate.errors import InputError, listed
from arcuate.options import without
from arcuate.results.result import Result, new_provenance
from arcuate.results.saving import save

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.results.page import Page
    from arcuate.study.engines.schedule import Failure, Scheduler
    from arcuate.study.plan import PlannedTask
    from arcuate.study.planning import Planner


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class StudyResult(Result):
    """What `run` found. ``result["decode"]`` is ``result.results["decode"]``.

    Attributes
    ----------
    results
        Each finished analysis by the name of its folder: ``decode`` for [decode], ``rsa-last`` for [rsa.last].
    analyses
        A row for each analysis: whether it is `complete`, and if not, the failed tasks that it `waits_for`.
    failures
        A row for each failed task, with the `reason` and its `log`.
    inputs
        The files and folders that the study names.
    """

    results: dict[str, Result]
    analyses: pd.DataFrame
    failures: pd.DataFrame
    inputs: list[str | Path]

    def __getitem__(self, analysis: str) -> Any:
        return self.results[analysis]

    def input_paths(self) -> list[str | Path]:
        return self.inputs

    def page(self) -> Page:
        from arcuate.study.page import study_page
        from arcuate.study.roles import role_answers

        pages = {name: result.page() for name, result in self.results.items()}
        probes = {
            name: scores
            for name, result in self.results.items()
            if len(scores := result.tables().get("probes", ()))
        }
        static = self._static_uuas(probes)
        accounts = {name: result.provenance["account"] for name, result in self.results.items()}
        return study_page(
            pages,
            accounts,
            probes,
            static,
            self.analyses,
            self.failures,
            self.provenance,
            role_answers(self.results),
            self._models(),
        )

    def _models(self) -> list[str]:
        inputs = [result.provenance.get("inputs", {}) for result in self.results.values()]
        named = [name for used in inputs for kind in ("features", "models") for name in used.get(kind, ())]
        return list(dict.fromkeys(named))

    def _static_uuas(self, probed: Iterable[str]) -> dict[str, float]:
        """The scores of word vectors that were probed on the very sentences that these fine-tunings were."""

        def sentences(inputs: Mapping[str, Any]) -> tuple[str, str]:
            return inputs["train"]["sha256"], inputs["test"]["sha256"]

        used = {sentences(self.results[name].provenance["inputs"]["probe"]) for name in probed}
        return {
            row.model: row.uuas
            for result in self.results.values()
            if isinstance(result, ProbeResult) and used == {sentences(result.provenance["inputs"])}
            for row in result.scores[result.scores.layer.isna()].itertuples()
        }

    def write_other_files(self, folder: Path) -> None:
        from arcuate.results.folder import replacing_results

        for name, result in self.results.items():
            if (folder / name).exists():
                raise InputError(
                    f'This disk cannot tell the folder "{name}" from another of the study\'s, as their names differ '
                    "only in case or a last dot. Rename one of the tables. Nothing needs computing again."
                )
            with replacing_results(folder / name, result.record()) as draft:
                result.write_tables(draft)
                result.write_other_files(draft)


class StudyError(RuntimeError):
    """Some tasks failed. `result` has the analyses that did not need them."""

    def __init__(self, result: StudyResult) -> None:
        lines = [
            f"{failure.task} failed: {failure.reason}"
            + (f"\n  Its log is {failure.log}" if failure.log else "")
            for failure in result.failures.itertuples()
        ]
        missing = ", ".join(result.analyses.analysis[~result.analyses.complete])
        super().__init__(
            "\n".join([*lines, f"Missing: {missing}. The same command goes on from what is finished."])
        )
        self.result = result


def study_result(planner: Planner, schedule: Scheduler) -> StudyResult:
    import pandas as pd

    from arcuate.study.cache.keys import key_for

    results, rows = {}, []
    failed: dict[PlannedTask, Failure] = {}
    for name, analysis in planner.analyses.items():
        if (result := schedule.result_of(analysis)) is not None:
            results[name] = result
        missing = [] if name in results else planner.plan.tasks_for(analysis.needs, only_missing=True)
        raised = {task: schedule.failures[task] for task in missing if task in schedule.failures}
        rows.append((name, name in results, "; ".join(task.name for task in raised)))
        failed |= raised
    failures = [(task.name, failure.reason, str(failure.log or "")) for task, failure in failed.items()]
    settings, text, file = planner.study.settings, planner.study.text, _file_name(planner)
    records = {name: without(result.provenance, ["created"]) for name, result in results.items()}
    # The package itself leads to all the code that draws and writes.
    key = key_for("arcuate.__init__", [file, text, planner.needs, json.dumps(records, default=str), failures])
    return StudyResult(
        results=results,
        analyses=pd.DataFrame(rows, columns=["analysis", "complete", "waits_for"]),
        failures=pd.DataFrame(failures, columns=["task", "reason", "log"]),
        inputs=[Path(path).expanduser().absolute() for path in planner.study.input_paths()],
        provenance=new_provenance(
            "study",
            {"title": settings.title or file, "note": settings.note},
            study={"file": file, "text": text},
            key=key,
        ),
    )


def _file_name(planner: Planner) -> str:
    return planner.study.file.name if planner.study.file else ""


def check_study_out(out: Path, planner: Planner) -> None:
    """Make the refusals that saving would make, before the work is done."""
    from arcuate.results.folder import PROVENANCE, check_folder, saved_record

    patterns = ["report.html", "figures/probes.*", *(f"{name}.csv" for name in StudyResult.table_names())]
    for name, analysis in planner.analyses.items():
        for pattern in [
            PROVENANCE,
            *(f"{table}.csv" for table in analysis.kind.table_names()),
            *analysis.kind.other_files,
        ]:
            is_figure = pattern.startswith("figures/")
            patterns.append(pattern.replace("/", f"/{name}-", 1) if is_figure else f"{name}/{pattern}")
    earlier = check_folder(out, "study", patterns, planner.study.input_paths())
    file = _file_name(planner)
    other = saved_record(out).get("study", {}).get("file", file)
    lost = {path.parent.name for path in earlier if path.name == PROVENANCE and path.parent != out}
    if other != file and (lost := lost - set(planner.analyses)):
        raise InputError(
            f"{out} holds the results of another study, {other}, of which {listed(sorted(lost))} would be lost. "
            "Choose another --out, or remove them first."
        )


def save_study(result: StudyResult, out: Path) -> None:
    """Save, unless `out` holds these very results, whole."""
    from arcuate.results.folder import PROVENANCE, saved_record

    record = saved_record(out)
    # That they are unchanged was checked before the run.
    if record.get("key") == result.provenance["key"] and all(
        (out / name).is_file() for name in record["files"]
    ):
        return
    # Saving replaces the earlier run, but a failure must not cost the tables that it cannot make again.
    for name in result.analyses.analysis[~result.analyses.complete]:
        if (out / name / PROVENANCE).is_file():
            aside = (out / name).rename(out / f"earlier-{name}-{time.strftime('%Y%m%d-%H%M%S')}")
            print(f"The earlier run's {name} is kept in {aside}.", file=sys.stderr)
    save(result, out)
