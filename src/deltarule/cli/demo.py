"""`deltarule demo`."""

from pathlib import Path

from deltarule.cli.fit import deliver, refuse_output


def demo(*, out: Path | None = None, force: bool = False) -> None:
    """Simulate a study, fit it, and compare the estimates with the truth. It needs no file.

    Args:
        out: A folder to keep the results in.
        force: Replace results that are already in the folder.
    """
    import deltarule as dr

    if out is not None:
        refuse_output(out, ["delta"], force)
    truth = {"learning_rate": dr.Beta(2, 3), "inverse_temperature": dr.LogNormal(1.4, 0.4)}
    trials = dr.simulate("delta", "reversing_bandit", truth, subjects=60, trials=240)
    print("A simulated study: 60 learners choose 240 times between two arms, which swap every 40 trials.\n")
    fit = dr.fit("delta", trials)
    deliver([fit], out)
    for name in truth:
        true = trials.groupby("subject")[f"true_{name}"].first().reindex(fit.subjects.index)
        covered = true.between(fit.subjects[f"{name}_lower"], fit.subjects[f"{name}_upper"]).mean()
        agreement = true.rank().corr(fit.subjects[name].rank())
        print(f"{name}: estimates and truth correlate at {agreement:.2f}; {covered:.0%} of intervals hold the truth.")
    print("\nNext, your own data: deltarule fit trials.csv --model delta --out results")
