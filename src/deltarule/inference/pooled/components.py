"""What a pooled fit keeps so that it can later be refitted as one model of a mixture."""

import numpy as np
import pandas as pd
from scipy import special

from deltarule.inference.mixture import LOG_SD_CHANGES, Component
from deltarule.inference.pooled.gaussians import dot
from deltarule.inference.pooled.mixed_model import MixedModel

_LEAST_ROOM = 1.0  # in log evidence, since the ceiling is only approximate
_MOST_WEIGHT = 0.8  # over the variance between subjects; 1 would be a subject measured without error
_FLAT = 0.1  # a weight in standard units, below which a site says nothing about where its peak is


def describe_component(model: MixedModel, ceilings: np.ndarray, subjects: pd.Index) -> Component:
    """Only each parameter's overall mean and its spread between subjects will be free to move.

    `ceilings` are the subjects' highest log-likelihoods.
    """
    hierarchy, priors = model.hierarchy, []
    columns = {"log_evidence": model.evidence}
    means = [block.of_subject[0] for block in hierarchy.blocks]
    gradients, precisions = model.residuals[:, means], model.of_mean.precision[:, means][:, :, means]
    weights = np.maximum(np.diagonal(precisions - model.of_mean.excess[:, means][:, :, means], axis1=1, axis2=2), 0)
    # Taken one by one, parameters that can stand in for each other would count the same gain twice.
    precisions = precisions + _FLAT * np.eye(len(means))
    together = dot(gradients, np.linalg.solve(precisions, gradients[..., np.newaxis])[..., 0]) / 2
    most = np.minimum(together, np.maximum(ceilings - model.evidence, _LEAST_ROOM))[:, np.newaxis] + 1e-12
    steeper = np.maximum(weights + 1e-12, gradients**2 / (2 * most))
    steeper *= np.maximum((gradients**2 / (2 * steeper)).sum(axis=1, keepdims=True) / most, 1)
    sds = np.broadcast_to(np.linalg.norm(model.factor[:, means], axis=2), gradients.shape)
    steeper = np.minimum(steeper, np.maximum(weights, _MOST_WEIGHT / np.maximum(sds**2, 1e-12)))
    if model.rival is not None:
        columns["log_guessing"] = model.rival
    masses = hierarchy.score_spreads(list(model.spreads[:, np.newaxis] + LOG_SD_CHANGES))
    positions = {spread.block: spread.position for spread in hierarchy.spreads if spread.term == "sd"}
    for at, block in enumerate(hierarchy.blocks):
        coefficient = block.coefficients[0]
        columns |= {f"gradient_{at}": gradients[:, at], f"weight_{at}": weights[:, at], f"steeper_{at}": steeper[:, at]}
        columns[f"sd_{at}"] = sds[:, at]
        gradient, precision = (part[coefficient] for part in model.prior)
        densities = masses[positions[at]] if at in positions else 0.0
        own = special.log_softmax(densities + np.log(np.gradient(LOG_SD_CHANGES)))
        priors.append(
            {"mean": gradient / precision, "precision": precision} | {f"mass_{n}": x for n, x in enumerate(own)}
        )
    return Component(pd.DataFrame(columns, subjects), pd.DataFrame(priors))
