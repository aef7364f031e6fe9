"""The check of the reading: how often it asks without cause, how often it finds a misreading, and what it costs."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import duration, in_fresh_process, reference_data, table, use_cores

import deltarule as dr
from deltarule.catalogue.lookup import build_usual_task
from deltarule.catalogue.registry import MODELS
from deltarule.core.advice import spell_options
from deltarule.inference.options import FitOptions
from deltarule.study.readings.questions import check_reading

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from misread_studies import MISREAD, add_idle_blocks, announce_new_games, give_away, take_breaks
from published_readings import list_readings

SEEDS = int(sys.argv[1]) if len(sys.argv) > 1 else 20
LEARNERS = {"usual": {}, "slow": {"learning_rate": 0.1}, "noisy": {"inverse_temperature": 2}}


def ask(model, trials):
    """The question, or nothing."""
    try:
        check_reading([dr.model(model)], dr.read(trials), [FitOptions(cores=1)])
    except dr.InputError as error:
        return str(error)
    return ""


def count_false_alarms():
    row = table("Questions about trials that are read rightly", "Trials", "Studies", "Questions")
    published = [ask(model, dr.read(path, **options)) for path, model, options in list_readings(reference_data())]
    row("Published data sets, with their models", len(published), sum(map(bool, published)))
    asked = []
    for name in MODELS:
        # One simulation is cut into studies, of 4 and of 24 subjects in turn.
        sizes = np.resize([4, 24], SEEDS)
        trials = dr.simulate(name, build_usual_task(name), subjects=int(sizes.sum()), cores=1)
        study = np.repeat(np.arange(SEEDS), sizes)[trials["subject"].astype(int) - 1]
        asked += [name for _, part in trials.groupby(study) if ask(name, part)]
    row("Each model on its usual task", SEEDS * len(MODELS), " ".join([str(len(asked)), *sorted(set(asked))]))
    for title, learner in (LEARNERS | {"guessing": {"inverse_temperature": 0}}).items():
        questions = [ask("delta", give_away(seed, **learner)) for seed in range(SEEDS)]
        row(f"Reversals with 13 telltale or idle columns, {title} learners", SEEDS, sum(map(bool, questions)))
        questions = [ask("delta", take_breaks(seed, size, **learner)) for seed in range(SEEDS) for size in (4, 24)]
        row(f"Blocks that restart the count but not the learning, {title}", len(questions), sum(map(bool, questions)))
    for name in ("delta+forgetting", "delta+stickiness", "win_stay_lose_shift", "kalman"):
        questions = []
        for task in ("reversing_bandit", "drifting_bandit"):
            for seed, size in enumerate(np.resize([4, 10, 24], SEEDS)):
                trials = dr.simulate(name, task, subjects=int(size), trials=120, seed=seed, cores=1)
                questions.append(ask("delta", add_idle_blocks(trials[["subject", "choice", "reward"]])))
        row(f"Five idle columns of blocks, {name} taken for delta", len(questions), sum(map(bool, questions)))


def count_findings():
    columns = [f"{title.capitalize()} learners" for title in LEARNERS]
    row = table(
        f"Misread studies of 10 subjects x 120 trials that get the right question, of {SEEDS}", "Kind", *columns
    )
    for make in (*MISREAD, announce_new_games):
        studies = [[make(seed, **learner) for seed in range(SEEDS)] for learner in LEARNERS.values()]
        row(
            make.__name__,
            *(sum(spell_options(right) in ask("delta", trials) for trials, right in own) for own in studies),
        )


def time_checks():
    row = table("The check alone, one core", "Subjects x trials", "Further columns", "Processor time")
    for subjects, trials, copies in ((100, 200, 1), (10_000, 200, 1), (10, 20_000, 1), (100, 200, 40)):
        study = give_away(0, subjects, trials)
        spare = study.filter(like="x")
        data = dr.read(study.join([spare.add_suffix(f"_{copy}") for copy in range(1, copies)]))
        start = time.process_time()
        ask("delta", data)
        row(f"{subjects:,} x {trials:,}", copies * spare.shape[1], duration(time.process_time() - start))


def time_commands():
    row = table("The whole default command, best of 5", "Trials", "Without the check", "With it", "Added")
    with tempfile.TemporaryDirectory() as folder:
        studies = {"No further columns": dr.simulate("delta").iloc[:, :4], "13 of them": give_away(0, 100, 200)}
        for title, study in studies.items():
            study.to_csv(path := Path(folder, "trials.csv"), index=False)
            command = ["-m", "deltarule", "fit", path, "--model", "delta", "--out", Path(folder, "out"), "--force"]
            seconds = [[in_fresh_process(*command, *flag)[1] for flag in (["--no-questions"], [])] for _ in range(5)]
            without, with_it = np.min(seconds, axis=0)
            row(f"100 x 200. {title}", duration(without), duration(with_it), f"{with_it / without - 1:.0%}")


if __name__ == "__main__":
    use_cores(1)
    count_false_alarms()
    count_findings()
    time_checks()
    time_commands()
