"""The built-in tasks, by name."""

from arcuate.errors import check_choice
from arcuate.training.classification import GLUE, Classification
from arcuate.training.language import LanguageModelling, TagPrediction
from arcuate.training.spans import SpanPrediction
from arcuate.training.task import Task


def task_named(name: str, *, max_length: int, stride: int | None, scramble: str, tagger: str) -> Task:
    tasks: list[Task] = [
        *(Classification(glue, max_length) for glue in GLUE),
        SpanPrediction("squad2", max_length, stride or max_length // 3),
        LanguageModelling("lm", max_length),
        LanguageModelling("lm-scrambled", max_length, "sentence", scramble),
        LanguageModelling("lm-scrambled-para", max_length, "segment", scramble),
        TagPrediction("lm-pos", max_length, pipeline=tagger),
        Classification("classify", max_length),
    ]
    by_name = {task.name: task for task in tasks}
    check_choice("task", name, by_name)
    return by_name[name]
