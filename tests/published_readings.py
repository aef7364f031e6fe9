"""The published data sets, each with a model and the options that read it rightly."""

from deltarule.catalogue.registry import HBAYESDM

MILETIC = {"columns": {"choice": "choiceDirection"}, "offered": {"left": "appear_left", "right": "appear_right"}}
FONTANESI = {"columns": {"choice": "accuracy"}, "offered": "1=cor_option,0=inc_option", "payoffs": "f_cor,f_inc"}
CHOICES = [
    ("reversal_zorowitz2023.csv", "delta", {}),
    ("reversal_zorowitz2023.csv", "risk_sensitive", {}),
    ("reversal_zorowitz2023.csv", "win_stay_lose_shift", {}),
    ("bandit4_bahrami2020.csv", "delta", {}),
    ("igt_ahn2014.txt", "igt_orl", {}),
    ("igt_steingroever2015.txt", "igt_pvl_delta", {}),
    ("twostep_kool2016.csv", "two_step", {"missing": -1}),
    ("rlwm_collins2012.csv", "rlwm", {"missing": -1}),
    ("rlwm_collins2012.csv", "delta", {"missing": -1, "reset": "block"}),
    ("dezfouli2019_depression.csv.gz", "delta", {}),
    ("miller2022_rat_two_step.csv.gz", "delta", {"columns": {"choice": "side1"}}),
    ("cbm_example_simulated.csv.gz", "delta", {}),
    ("miletic2021_exp1.csv.gz", "delta", MILETIC),
    ("miletic2021_exp1.csv.gz", "delta", {"columns": {"choice": "correct", "stimulus": "pair"}}),
    (
        "miletic2021_three_options.csv.gz",
        "delta",
        {"columns": {"choice": "response_direction"}, "offered": "left=stim_left,mid=stim_mid,right=stim_right"},
    ),
    ("pairs_fontanesi2019.csv", "delta+forgone_rate", FONTANESI | {"reset": "block_label"}),
]


def list_readings(folder):
    """A path, a model's name and the arguments of `dr.read`, for each."""
    readings = [(folder / "choice" / file, model, options) for file, model, options in CHOICES]
    for name in HBAYESDM:
        task = "prl_multipleB" if name.endswith("multipleB") else name if name.startswith("hgf") else name.split("_")[0]
        readings.append((folder / "hbayesdm" / f"{task}_exampleData.txt", name, {}))
    return [*readings, (folder / "conditioning" / "ratings_spicer2021.csv", "rescorla_wagner", {})]
