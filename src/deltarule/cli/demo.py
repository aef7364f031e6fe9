"""`deltarule demo`."""

import tempfile
from pathlib import Path

import deltarule as dr

_MODELS = ("delta", "delta+stickiness", "win_stay_lose_shift")
_PEOPLE, _TRIALS, _SECONDS_A_TRIAL = 60, 160, 4.0


def demo(*, out: Path | None = None, force: bool = False) -> None:
    """Take a simulated study from trials to a report. It needs no file.

    Args:
        out: The folder for the results; by default a temporary one.
        force: Replace results that are already in the folder.
    """
    import numpy as np

    out = out or Path(tempfile.mkdtemp(prefix="deltarule-demo-"))
    dr.Analysis.check_folder(out, _MODELS, force)
    dr.Recovery.check_folder(out / "recovery", force, report=True)
    print(
        f"A simulated study: {_PEOPLE} people choose {_TRIALS} times between two arms, which swap every 40 trials.\n"
        "All follow the delta rule, and the patients among them learn more slowly.\n"
    )
    rng, is_patient = np.random.default_rng(0), np.arange(_PEOPLE) % 2
    rates = dr.logistic(rng.normal(-0.2 - 0.9 * is_patient, 0.6))
    truth = {"learning_rate": rates, "inverse_temperature": rng.lognormal(1.4, 0.4, _PEOPLE)}
    task = dr.tasks.Bandit([0.2, 0.8], reverse_every=40)
    trials = dr.simulate("delta", task, truth, trials=_TRIALS)
    trials["group"] = np.where(is_patient, "patient", "control").repeat(_TRIALS)
    trials["true_learning_rate"] = rates.repeat(_TRIALS)
    trials["onset"] = _SECONDS_A_TRIAL * (trials["trial"] - 1)

    fits = dr.fit(_MODELS, trials, formulas="learning_rate ~ group")
    recovery = dr.recover(_MODELS[::2], task, {"delta": fits[0]}, subjects=_PEOPLE, trials=_TRIALS)
    analysis = dr.analyse(fits, task)
    fits[0].save_events(out / "regressors", "error", force=force)  # first, as its files have not been checked yet
    recovery.save(out / "recovery", force, report=True)
    analysis.save(out, force)
    print(
        f"{analysis}\n\nResults are in {out}. Open {out / 'report.html'} to read them.\n"
        f"Beside them are a recovery study ({out / 'recovery' / 'report.html'}) and regressors for fMRI.\n"
        f"The estimated learning rates correlate with the true ones at "
        f"{np.corrcoef(fits[0].subjects['learning_rate'], rates)[0, 1]:.2f}.\n\n"
        "Next, your own data: deltarule fit trials.csv --model delta --out results"
    )
