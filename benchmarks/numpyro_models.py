"""The two hierarchical models in NumPyro, with hBayesDM's priors: non-centred, and a `scan` with subjects last."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

numpyro.enable_x64()


def _subjects(count, spread_priors):
    centre = numpyro.sample("centre", dist.Normal().expand([len(spread_priors)]))
    spread = jnp.stack([numpyro.sample(f"spread{at}", prior) for at, prior in enumerate(spread_priors)])
    z = numpyro.sample("z", dist.Normal().expand([len(spread_priors), count]))
    return centre[:, None] + spread[:, None] * z


def _probit(x):
    return jax.nn.sigmoid(0.07056 * x**3 + 1.5976 * x)


def bandit2arm_delta(subjects, second, reward, **_):
    x = _subjects(subjects, [dist.HalfNormal(0.2)] * 2)
    rate, temperature = numpyro.deterministic("own", _probit(x) * jnp.array([[1], [5]]))

    def trial(values, row):
        (one, two), (chosen, paid) = values, row
        return (one + (1 - chosen) * rate * (paid - one), two + chosen * rate * (paid - two)), two - one

    leads = jax.lax.scan(trial, (jnp.zeros(subjects),) * 2, (1.0 * second.T, reward.T))[1]
    numpyro.factor("choices", jax.nn.log_sigmoid((2 * second.T - 1) * temperature * leads).sum())


def igt_orl(subjects, trials, length, deck, outcome):
    x = _subjects(subjects, [dist.HalfNormal(0.2)] * 3 + [dist.HalfCauchy(1.0)] * 2)
    own = numpyro.deterministic("own", jnp.concatenate([_probit(x[:3]) * jnp.array([[1], [1], [5]]), x[3:]]))
    gain_rate, loss_rate, decay, frequency_weight, habit_weight = own
    kept, chosen = 3**-decay, jax.nn.one_hot(deck.T - 1, 4, axis=1)

    def trial(state, row):
        (value, frequency, habit), (hit, paid) = state, row
        rate, other = jnp.where(paid >= 0, gain_rate, loss_rate), jnp.where(paid >= 0, loss_rate, gain_rate)
        won, logits = jnp.sign(paid), value + frequency_weight * frequency + habit_weight * habit
        frequency += jnp.where(hit, rate * (won - frequency), other * (-won / 3 - frequency))
        score = (hit * jax.nn.log_softmax(logits, axis=0)).sum(axis=0)
        return (value + hit * rate * (paid - value), frequency, jnp.where(hit, 1, habit) * kept), score

    scores = jax.lax.scan(trial, (jnp.zeros((4, subjects)),) * 3, (chosen, outcome.T))[1]
    numpyro.factor("choices", jnp.where(jnp.arange(trials)[:, None] < length, scores, 0).sum())


def compiled_chain(model, data, warmup, draws):
    """A function from a seed to one chain's draws, already compiled."""

    def chain(key):
        mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(model), num_warmup=warmup, num_samples=draws, progress_bar=False)
        mcmc.run(key, **data)
        return mcmc.get_samples()

    run = jax.jit(chain).lower(jax.random.key(0)).compile()
    return lambda seed: jax.device_get(run(jax.random.key(seed)))
