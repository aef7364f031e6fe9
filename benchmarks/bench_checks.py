"""Can the predictive checks fail, and do they pass the true model? It takes about a second for each pair of studies.

The tests run the same studies a few times.
"""

import sys

from harness import table  # isort: skip
from checked_studies import STUDIES, count_failures

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    simulations = int(sys.argv[2]) if sys.argv[2:] else None
    names = {"any": "**any check**", "task": "the task is doubted"}
    row = table(f"Predictive checks, in {count} studies of each kind", "Study", "Check", "False alarms", "Power")
    for study in STUDIES:
        alarms, power = (count_failures(study, is_true, count, simulations) for is_true in (True, False))
        for at, check in enumerate(alarms.index):
            title = "" if at else study.__doc__
            row(title, names.get(check, check), f"{alarms[check]:.0%}", f"{power.get(check, 0):.0%}")
