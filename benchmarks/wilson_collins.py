"""The model recovery study of Wilson & Collins (2019), Figure 5. Run it to print both confusion matrices."""

import deltarule as dr

MODELS = ["random", "win_stay_lose_shift", "delta_from_half", "choice_kernel", "delta_choice_kernel"]


def parameters(least_weight):
    """Weights are exponential, from 0 in panel A and from 1 in panel B; everything else is uniform."""
    rates = dict.fromkeys(["bias", "lapse", "learning_rate", "kernel_rate"], dr.Uniform(0, 1))
    return rates | dict.fromkeys(["inverse_temperature", "stickiness"], dr.Exponential(1, least_weight))


def study(least_weight, subjects=100, **options):
    task = dr.tasks.Bandit(win_rates=[0.2, 0.8])
    return dr.recover(MODELS, task, parameters(least_weight), method="ml", subjects=subjects, trials=1000, **options)


if __name__ == "__main__":
    for panel, least in (("A", 0), ("B", 1)):
        print(f"Panel {panel}\n{study(least).confusion.round(2).to_string()}\n")
