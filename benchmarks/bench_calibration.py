"""Do the intervals mean what they say? Fits many simulated studies, whose truth is known. It takes several minutes.

The tests run the same functions on a few studies.
"""

import sys

from harness import table
from usual_studies import POPULATIONS, agreement, em_calibration, sbc_ranks, uniformity

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    heads = (
        "Subjects covered",
        "Median covered",
        "Spread covered",
        "Null effect found",
        "Converged",
        "Least r with `nuts`",
    )
    row = table(f"`em` on {count} studies of 40 people and 100 trials", "Model", "Parameter", *heads)
    for name in POPULATIONS:
        correlations = agreement(name, 3)
        for parameter, shares in em_calibration(name, count).iterrows():
            row(f"`{name}`", parameter, *(f"{share:.1%}" for share in shares), f"{correlations[parameter]:.3f}")
    p_values = uniformity(sbc_ranks(2 * count))
    table(f"`nuts`: p of uniform ranks in {2 * count} studies", *p_values.index)(*(f"{p:.2f}" for p in p_values))
