"""The delta rule as a careful user writes it today: by hand in Numba, in JAX, and fitted with SciPy."""

import numba
import numpy as np
from scipy.optimize import minimize


@numba.njit(fastmath=True, error_model="numpy")
def one_subject(rate, temperature, choice, reward, options):
    """Log-likelihood and its analytic gradient. A choice below 0 is a missed trial."""
    value, slope = np.zeros(options), np.zeros(options)
    total = by_rate = by_temperature = 0.0
    for t in range(len(choice)):
        chosen = choice[t]
        if chosen < 0:
            continue
        top = value[0]
        for k in range(1, options):
            top = max(top, value[k])
        weights = weighted_value = weighted_slope = 0.0
        for k in range(options):
            weight = np.exp(temperature * (value[k] - top))
            weights += weight
            weighted_value += weight * value[k]
            weighted_slope += weight * slope[k]
        total += temperature * (value[chosen] - top) - np.log(weights)
        by_rate += temperature * (slope[chosen] - weighted_slope / weights)
        by_temperature += value[chosen] - weighted_value / weights
        error = reward[t] - value[chosen]
        slope[chosen] += error - rate * slope[chosen]
        value[chosen] += rate * error
    return total, by_rate, by_temperature


@numba.njit(fastmath=True)
def numba_value_and_grad(theta, choice, reward, options):
    values, gradients = np.empty(len(theta)), np.empty(theta.shape)
    for s in range(len(theta)):
        values[s], gradients[s, 0], gradients[s, 1] = one_subject(
            theta[s, 0], theta[s, 1], choice[s], reward[s], options
        )
    return values, gradients


@numba.njit(fastmath=True)
def _loss(theta, choice, reward, options):
    total, by_rate, by_temperature = one_subject(theta[0], theta[1], choice, reward, options)
    return -total, np.array([-by_rate, -by_temperature])


def scipy_fit(choices, rewards, options, starts=8, seed=0):
    """Each subject's best log-likelihood from L-BFGS-B, with starts that suit the rewards' scale."""
    rng, best = np.random.default_rng(seed), []
    scale = 1 / np.nanmax(np.abs(np.concatenate(rewards)))
    for choice, reward in zip(choices, rewards, strict=True):
        fits = [
            minimize(
                _loss,
                [rng.uniform(), rng.exponential(5 * scale)],
                args=(choice, reward, options),
                jac=True,
                method="L-BFGS-B",
                bounds=[(0, 1), (0, None)],
            )
            for _ in range(starts)
        ]
        best.append(-min(fit.fun for fit in fits))
    return np.array(best)


def jax_value_and_grad(choice, reward, options):
    """A `scan` over trials with subjects as the last axis, which is the fastest layout found. Not yet compiled."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    rows = jax.nn.one_hot(choice.T, options, axis=1), jnp.asarray(reward.T)

    def total(theta, rows):
        def trial(value, row):
            chosen, paid = row
            scores = (chosen * jax.nn.log_softmax(theta[:, 1] * value, axis=0)).sum(axis=0)
            return value + chosen * theta[:, 0] * (paid - (chosen * value).sum(axis=0)), scores

        each = jax.lax.scan(trial, jnp.zeros((options, len(theta))), rows)[1].sum(axis=0)
        return each.sum(), each

    both = jax.jit(jax.grad(total, has_aux=True))
    return lambda theta: tuple(map(np.asarray, both(theta, rows)))[::-1]
