"""The tasks of any analysis: its controls, its fit as a grid of participants by models, and its tables.

A task fills several cells at once, since participants share kernels and models share solvers. Each cell is
cached as it is done, under a key of its own, so only those that are new are ever fitted.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, product
from typing import Any

from arcuate.analyses.brain.options import AVERAGE
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.record import Analysis, Grid, module_of
from arcuate.analyses.steps import AnalysisOptions, Cell, Summary
from arcuate.numerics.arrays import batched_by_size
from arcuate.study.cache.store import Cache
from arcuate.study.gathering import PlannedInputs
from arcuate.study.plan import Plan, PlannedAnalysis, kind_of, on_device
from arcuate.study.sources import fit_identity, planned_model


class Planning:
    """One analysis, as it is turned into tasks. Its methods that take a cache are what the tasks run."""

    def __init__(
        self, plan: Plan, name: str, analysis: Analysis[Any], planned: PlannedInputs, options: AnalysisOptions
    ) -> None:
        self.name, self.analysis, self.planned, self.options = name, analysis, planned, options
        if planned.responses and getattr(options, "average", False):
            self.planned = planned = replace(planned, responses=planned.responses.as_one(AVERAGE))
        outline = planned.inputs(plan.cache)
        followed, self.linked = options.followed_models(outline), options.linked_models(outline)
        runs_a_model = followed or any(not model.named.static for model in planned.models)
        model_device = plan.device(getattr(options, "device", "auto")) if runs_a_model else "cpu"
        weights = [
            [
                planned.features[name].identity,
                planned_model(plan, planned.features[name].attrs["source"]).contents,
            ]
            for name in followed
        ]
        self.controls: str | None = None
        if analysis.controls and followed:
            self.controls = plan.add_one(
                f"{name}: make the controls",
                module_of(analysis.controls),
                [
                    planned.stimuli,
                    [vars(options).get(key) for key in options.FOR_CONTROLS],
                    bool(outline.brain.takes),
                    weights,
                    kind_of(model_device),
                ],
                partial(self.make_controls, model_device),
                needs=planned.needs(followed),
                device=model_device,
            )
        self.device = model_device if runs_a_model and not self.controls else options.solver_device
        self.has_grid = bool(analysis.grid and (planned.responses or planned.models))
        self.keys = self._cell_keys(
            plan, [fit_identity(plan, options, self.device), self.controls or weights]
        )

    def _cell_keys(self, plan: Plan, method: list[Any]) -> dict[Cell, str]:
        planned, code = self.planned, module_of(self.analysis.fit)
        method = [
            *method,
            plan.key(code, planned.stimuli),
            [[name, planned.identities[name]] for name in self.linked],
        ]
        people = dict(planned.responses.identities) if planned.responses else {}
        if not self.has_grid:
            return {Cell(): plan.key(code, method, planned.identities, people, planned.names)}
        if self.options.links_participants:
            method.append(plan.key(code, list(people.values())))
        sides = product([None, *people], [None, *planned.identities] if people else planned.identities)
        return {
            Cell(person, model): plan.key(
                code, method, people.get(person or ""), planned.identities.get(model or "")
            )
            for person, model in sides
        }

    def blocks(self) -> Iterator[tuple[str, list[Cell], bool]]:
        """The name and cells of each task that fits, and whether it is long."""
        planned, grid = self.planned, self.analysis.grid or Grid()
        if not (self.has_grid and planned.responses):
            yield self.name, list(self.keys), bool(planned.models)
            return
        repeats = len(planned.stimuli) * (1 + getattr(self.options, "permutations", 0))
        vectors = {name: entry.count * repeats for name, entry in planned.features.items()}
        # A file is read whole, so its models stay together.
        files = [list(names) for _, names in groupby(vectors, lambda name: planned.features[name].read)]
        columns = batched_by_size(files, lambda names: sum(vectors[name] for name in names), grid.vectors)
        sizes = planned.responses.sizes
        budget = float("inf") if self.options.links_participants else grid.response_bytes
        rows = list(batched_by_size(sizes, sizes.__getitem__, budget))
        for (column, batch), (row, people) in product(enumerate(columns), enumerate(rows)):
            models = [name for names in batch for name in names]
            name = f"{self.name}: fit {', '.join(models)}" + (
                f" for {', '.join(people)}" if len(rows) > 1 else ""
            )
            # What depends on one side alone goes with the first task that has it.
            sides = product(people if row else [None, *people], models if column else [None, *models])
            is_long = len(rows) > 1 or sum(vectors[model] for model in models) * len(people) > grid.vectors
            yield name, [Cell(*cell) for cell in sides], is_long

    def needs(self, cells: list[Cell]) -> list[str]:
        models = (
            [cell.model for cell in cells if cell.model] if self.has_grid else list(self.planned.identities)
        )
        return [*self.planned.needs([*models, *self.linked]), *filter(None, [self.controls])]

    def make_controls(self, device: str, store: Cache) -> dict[str, Any]:
        make = self.analysis.controls
        return make(self.planned.inputs(store), on_device(self.options, device)) if make else {}

    def _with_controls(self, inputs: Inputs, store: Cache) -> Inputs:
        return inputs.with_controls(
            store.load(self.controls) if self.controls else self.make_controls("cpu", store)
        )

    def fit(self, cells: list[Cell], store: Cache, missing: list[str]) -> Iterator[tuple[str, Any]]:
        wanted = {cell for cell in cells if self.keys[cell] in missing}
        with self.planned.with_weights(store) as inputs:
            inputs = replace(self._with_controls(inputs, store), cells=wanted)
            for cell, numbers in self.analysis.fit(inputs, on_device(self.options, self.device)):
                if cell in wanted:
                    yield self.keys[cell], numbers

    def summarise(self, store: Cache) -> Summary:
        cells, inputs = {cell: store.load(key) for cell, key in self.keys.items()}, self.planned.inputs(store)
        return self.analysis.summarise(cells, self._with_controls(inputs, store), self.options)


def plan_analysis(
    plan: Plan, name: str, analysis: Analysis[Any], planned: PlannedInputs, options: AnalysisOptions
) -> PlannedAnalysis:
    if not analysis.is_cached:
        return PlannedAnalysis(
            analysis.result,
            planned.needs(planned.features),
            lambda store: analysis.run(planned.inputs(store), options),
            lambda: analysis.prepare(planned.inputs(plan.cache), options)[1],
        )
    work = Planning(plan, name, analysis, planned, options)
    inputs, check = planned.inputs(plan.cache), None
    # A cluster's jobs have other machines than this one, and check for themselves.
    if analysis.check_room and plan.cluster_gpus is None:
        check = partial(analysis.check_room, inputs, options)
    for task, cells, is_long in work.blocks():
        keys = [work.keys[cell] for cell in cells]
        plan.add(
            task,
            keys,
            partial(work.fit, cells),
            needs=work.needs(cells),
            device=work.device,
            long=is_long,
            check=check,
        )
    needs = list(work.keys.values())
    identity = [needs, planned.names, [getattr(options, key) for key in options.FOR_TABLES]]
    summary: Callable[[Cache], Any] = work.summarise
    if planned.responses:
        tables = plan.add_one(
            f"{name}: make the tables",
            module_of(analysis.summarise),
            identity,
            work.summarise,
            needs=[*needs, *work.needs(list(work.keys))],
            device=work.device,
        )
        needs, summary = [tables], lambda store: store.load(tables)

    def account() -> list[str]:
        return [
            *inputs.account(),
            *plan.checked(analysis, inputs, options, identity, list(work.keys.values())),
        ]

    def assemble(store: Cache) -> Any:
        return analysis.result_of(Summary(*summary(store)), inputs, options, account())

    return PlannedAnalysis(analysis.result, needs, assemble, account)
