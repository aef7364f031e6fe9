"""Response times and ratings: calibration of non-decision time, real data, and the time that fits take."""

import sys
import time

from harness import duration, reference_data, table, use_cores
from timed_studies import FAULTS, Bounded, calibrate, fit_fontanesi, read_three_options, shift_copies

import deltarule as dr

STUDIES = int(sys.argv[1]) if sys.argv[1:] else 200


def calibration():
    title = f"Non-decision time in {STUDIES} studies of 40 people x 120 trials, whose two groups do not differ in it"
    row = table(title, "Model", "One group has", "False effects", "Subjects covered", "On the rest", "The rest covered")
    for model, fault in (("delta_ddm", FAULTS[0]), ("delta_ddm", FAULTS[1]), (Bounded, FAULTS[0])):
        found = calibrate(model, fault, STUDIES)
        own, rest = found.loc["non_decision_time"], found.drop(index="non_decision_time")
        false = rest["effects"].drop(index="boundary" if fault == FAULTS[0] else [])
        name = "`delta_ddm`" if isinstance(model, str) else 'One\'s own, with `dr.smallest("rt")`'
        ranges = (f"{shares.min():.1%} to {shares.max():.1%}" for shares in (false, rest["covered"]))
        row(name, fault, f"{own['effects']:.1%}", f"{own['covered']:.1%}", *ranges)


def real_times(folder):
    row = table("hBayesDM's people against their copies, 0.2 s slower", "Model", "Contrast of `tau`", "95% interval")
    for name in ("pstRT_ddm", "pstRT_rlddm1", "pstRT_rlddm6"):
        found = dr.fit(name, shift_copies(folder), formulas="tau ~ group").contrasts.iloc[0]
        row(f"`{name}`", f"{found['estimate']:.3f}", f"{found['lower']:.3f} to {found['upper']:.3f}")
    names = ["non_decision_time", "boundary", "contaminant"]
    row = table("Fontanesi et al. (2019): the group's medians", "Times", *(f"`{name}`" for name in names))
    for label, guesses in (("As they are", False), ("One fast guess in each 240", True)):
        row(label, *(f"{value:.3g}" for value in fit_fontanesi(folder, guesses)[names]))


def default_fits(folder):
    row = table("Default fits, one core", "Data", "Model", "Processor time", "Method", "Converged", "Log evidence")
    ratings = dr.read(folder / "conditioning" / "ratings_spicer2021.csv")
    jobs = [("Miletić et al. (2021), three options", read_three_options(folder), "delta_race")]
    for name in ("rescorla_wagner", "pearce", "mackintosh", "kalman_conditioning"):
        jobs.append(("Spicer et al. (2021)", ratings, name))
    for title, data, name in jobs:
        start = time.process_time()
        fit = dr.fit(name, data, cores=1)
        seconds, converged = duration(time.process_time() - start), f"{fit.subjects['converged'].mean():.0%}"
        row(title, f"`{name}`", seconds, fit.method, converged, f"{fit.criteria['log_evidence']:,.1f}")


if __name__ == "__main__":
    use_cores(1)
    calibration()
    real_times(reference_data())
    default_fits(reference_data())
