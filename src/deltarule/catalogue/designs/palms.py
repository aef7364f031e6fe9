"""The `@` lines of a PALMS file, and what they mean for the models here.

PALMS is the Pavlovian Associative Learning Models Simulator of Fixman, Abati, Jiménez Nimmo, Lim and Mondragón.
"""

import math
import re
from collections.abc import Collection, Mapping

from deltarule.catalogue.designs.design import SHORT_CUE, name_configural_cue
from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words, suggest
from deltarule.core.labels import NUMBER, fold_name

MODELS = {
    "Rescorla Wagner": "rescorla_wagner",
    "Pearce Kaye Hall": "pearce_kaye_hall",
    "Mackintosh Extended": "mackintosh_extended",
    "Le Pelley's Hybrid": "le_pelley",
    "MLAB Model": "mlab",
}
# Those of PALMS's command line. Its window has others, which depend on the model.
_DEFAULTS = {"alpha": 0.1, "salience": 0.5, "beta": 0.3, "betan": 0.2, "lamda": 1.0, "gamma": 0.15}
_DEFAULTS |= {"thetaE": 0.3, "thetaI": 0.1}
_BY_CUE = ("alpha_mack", "alpha_hall", "alpha", "salience")
_OTHER_NAMES = {"adaptive_type": "model", "betap": "beta", "lambda": "lamda"}
_UNUSED = ("habituation", "rho", "nu", "kay", "xi_hall")
_KNOWN = ("model", "num_trials", "configural_cues", *_BY_CUE, *_DEFAULTS)
_KEY_FOR_CUE = re.compile(rf"({'|'.join(_BY_CUE)}|habituation)_(?:({SHORT_CUE})|\(((?:{SHORT_CUE})+)\))")


def read_keys(line: str, place: str) -> dict[str, str]:
    """The checked values of one `@` line. A key for one cue becomes `alpha.A`, and a model gets its name here."""
    keys = {}
    for pair in filter(str.strip, line.strip()[1:].split(";")):
        written, _, value = (part.strip() for part in pair.partition("="))
        key, cue = _OTHER_NAMES.get(written, written), ""
        if match := _KEY_FOR_CUE.fullmatch(key):
            compound = sorted(re.findall(SHORT_CUE, (match[3] or "").upper()))
            key, cue = match[1], "." + (name_configural_cue(compound) if compound else match[2].upper())
        if key in _KNOWN:
            keys[key + cue] = _check_value(key, value, f'{place}: {written} is "{value}"')
        elif key not in _UNUSED:
            raise InputError(
                f'{place}: PALMS has no key "{written}".{suggest(key, _KNOWN)} '
                f"The keys are {join_words(dict.fromkeys(_KNOWN), most=20)}."
            )
    return keys


def _check_value(key: str, value: str, problem: str) -> str:
    if key == "model":
        spellings = {fold_name(name): ours for theirs, ours in MODELS.items() for name in (theirs, ours)}
        if (known := spellings.get(fold_name(value.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")))) is None:
            raise InputError(
                f"{problem}; it may be {join_words(MODELS, last='or')}. For any other, delete this key and name it "
                f"with {spell_option('model')}."
            )
        return known
    if key == "configural_cues" and value.lower() not in ("true", "false"):
        raise InputError(f"{problem}; it must be True or False.")
    if key == "num_trials" and not re.fullmatch("[1-9][0-9]{0,17}", value):
        raise InputError(f"{problem}; it must be a whole number from 1.")
    if key != "configural_cues" and not (re.fullmatch(NUMBER, value) and math.isfinite(float(value))):
        raise InputError(f"{problem}; it must be a number such as 0.5.")
    return value.lower()


def translate_keys(
    keys: Mapping[str, str], parameters: Collection[str], cues: Collection[str], is_palms_model: bool
) -> tuple[dict[str, float], list[str]]:
    """The values for a model with these parameters, and the parameters for which PALMS's defaults stand in."""
    has_attention = "associability" in parameters
    sources = {  # the most specific key last
        "associability": ["alpha", "alpha_mack"] if "uncertainty" in parameters else ["alpha"],
        "uncertainty": ["alpha", "alpha_hall"],
        "salience": ["salience" if has_attention else "alpha"],
        "learning_rate": ["beta"],
        "extinction_rate": ["betan"],
        "inhibition_rate": ["betan"],
        "asymptote": ["lamda"],
        "surprise_rate": ["gamma"],
        "attention_rate": ["thetaE"],
        "inhibitory_attention_rate": ["thetaI"],
    }
    values, assumed = dict[str, float](), []
    for name in (name for name in sources if name in parameters):
        for key in sources[name]:
            named = {name: key} | {f"{name}[{cue}]": f"{key}.{cue}" for cue in cues}
            values |= {ours: float(keys[theirs]) for ours, theirs in named.items() if theirs in keys}
        if name not in values and is_palms_model:
            values[name] = _DEFAULTS[sources[name][0]]
            assumed.append(name)
    return values, assumed
