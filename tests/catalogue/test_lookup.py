"""The files that a model or a task came from count as inputs, however it is named."""

from pathlib import Path

import deltarule as dr
from deltarule.catalogue.lookup import resolve_model, resolve_task
from deltarule.files.inputs import recording_inputs


class Mine(dr.Model): ...


def list_noted(resolve, source):
    with recording_inputs() as files:
        resolve(source)
    return files


def test_a_models_file_is_noted_by_path_class_and_instance(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("import deltarule as dr\nsticky = dr.variant('delta', free=['stickiness'])\n")
    assert list_noted(resolve_model, str(file)) == {file}
    assert list_noted(resolve_model, resolve_model(f"{file}:sticky")) == {file}
    assert list_noted(resolve_model, Mine) == list_noted(resolve_model, Mine()) == {Path(__file__)}
    assert list_noted(resolve_model, "delta") == set()


def test_a_schedule_is_noted_also_for_a_task_that_was_built_earlier(tmp_path):
    file = tmp_path / "schedule.csv"
    file.write_text("reward_1,reward_2\n0,1\n1,0\n")
    assert list_noted(resolve_task, file) == list_noted(resolve_task, dr.tasks.Bandit(schedule=file)) == {file}
