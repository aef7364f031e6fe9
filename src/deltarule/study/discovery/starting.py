"""From what the user names to the space that is searched: the mechanisms, and the model that they are added to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from deltarule.catalogue.lookup import resolve_mechanism
from deltarule.catalogue.mechanisms.library import MECHANISMS, check_combination, check_suited, suit_to_task
from deltarule.catalogue.mechanisms.mechanism import Mechanism, Traits, find_traits
from deltarule.catalogue.mechanisms.quoting import Preamble
from deltarule.catalogue.mechanisms.writing import CLASS_NAME, Base, collect_attributes, write_model
from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError, join_words
from deltarule.data import Trials, read
from deltarule.engine.scoring import ScoredModel
from deltarule.inference.scales import find_scales
from deltarule.language.declarations import State
from deltarule.language.failures import list_user_classes
from deltarule.language.model import Model, free_fitted_parameters, get_attributes, get_declarations, get_name
from deltarule.study.discovery.candidates import score_chance, score_source
from deltarule.study.discovery.space import Space
from deltarule.study.recipes import get_recipe


@dataclass(frozen=True)
class Request:
    """`mechanisms` are searched where they suit; those that the user `named` must suit."""

    start: Model | Sequence[Mechanism]
    mechanisms: Sequence[Mechanism]
    named: Sequence[Mechanism]
    left_out: Sequence[str]
    kept: Sequence[Mechanism]
    most_parameters: int


def adopt_resets(data: Trials, start: object) -> Trials:
    """Where the start's states all begin afresh, so do those that are added to it, and the ceiling's."""
    states = get_declarations(start.for_data(data), State).values() if isinstance(start, Model) else ()
    common = set.intersection(*(set(state.resets) for state in states)) if states else set()
    columns = sorted(column for column in common if data.has(column))
    if not columns or data.reset is not None:
        return data
    if data.has("session") and "session" not in columns:  # stating any reset would end that default
        columns.append("session")
    return read(data, reset=columns)


def make_space(data: Trials, request: Request) -> Space:
    """The start and what is kept are searched too, and so is whatever a mechanism needs."""
    start, traits = request.start, find_traits(data)
    if both := [own.name for own in request.kept if not _is_wanted(own, request)]:
        raise InputError(f"{join_words(both)} cannot be both kept and left out.")
    if isinstance(start, Model) and (listed := _list_mechanisms(start)):
        start = listed
    named = [own for own in (*request.named, *request.kept) if _is_wanted(own, request)]
    mechanisms = [*(own for own in request.mechanisms if _is_wanted(own, request)), *named]
    base, untried = None, list[str]()
    if isinstance(start, Model):
        base, traits, untried = _adopt_base(start, data, traits, named, mechanisms)
        start = []
        mechanisms = [own for own in mechanisms if own.name not in untried]
    start = [own for own in start if _is_wanted(own, request)]
    library = suit_to_task(_add_needed([*mechanisms, *start]).values(), traits)
    check_suited([own.name for own in named], library, data.name)
    kept = list(_add_needed(request.kept))
    first = [*(own.name for own in start), *kept]
    check_combination(first, library, data.name)
    space = Space(library, traits, base, (), (), request.most_parameters, tuple(untried))
    space = replace(space, start=space.put_in_order(first), kept=space.put_in_order(kept))
    _check_size_of_start(space, data)
    _check_own_mechanisms(space, data)
    return space


def _adopt_base(
    model: Model, data: Trials, traits: Traits, named: Sequence[Mechanism], mechanisms: Sequence[Mechanism]
) -> tuple[Base, Traits, list[str]]:
    """The model as a base, the task as it sees it, and the mechanisms that suit the task but cannot be added to it."""
    scored = ScoredModel(free_fitted_parameters(model.for_data(data)), data)
    if scored.binding.problem:  # it keeps all states apart by stimulus, unless a model reads the stimulus itself
        traits = replace(traits, has_stimuli=False)
    base = _describe_base(model, scored, traits)
    if lacking := [own.name for own in named if not _can_be_added(own, scored)]:
        raise InputError(
            f"{join_words(lacking)} cannot be added to {base.name}, which learns in its own way or has such a "
            "parameter already. Leave that out, or start from plain delta."
        )
    untried = [name for name, own in suit_to_task(mechanisms, traits).items() if not _can_be_added(own, scored)]
    return base, traits, untried


def _check_size_of_start(space: Space, data: Trials) -> None:
    if (size := len(score_source(space.write(space.start), data, None).names)) > space.most_parameters:
        raise InputError(
            f"The model to start from has {size} parameters, and the limit is {space.most_parameters}. Raise that, as "
            f"in {spell_option('most_parameters', size + 5)}."
        )


def _is_wanted(mechanism: Mechanism, request: Request) -> bool:
    return {mechanism.name, *mechanism.needs}.isdisjoint(request.left_out)


def _add_needed(mechanisms: Sequence[Mechanism]) -> dict[str, Mechanism]:
    given = {own.name: own for own in mechanisms}
    needed = [resolve_mechanism(name) for own in mechanisms for name in own.needs if name not in given]
    return _add_needed([*mechanisms, *needed]) if needed else given


def _check_own_mechanisms(space: Space, data: Trials) -> None:
    """Their faults show now and not in mid-search. One that scored fewer trials would win by that alone."""
    for name, mechanism in space.library.items():
        if type(mechanism) is type(MECHANISMS.get(name)) or not (combination := space.add(space.start, name)):
            continue
        before, after = (score_chance(score_source(space.write(own), data, None)) for own in (space.start, combination))
        if (lost := np.isnan(after) & ~np.isnan(before)).any():
            raise InputError(
                f"{data.locate(int(lost.argmax()))}: {name} needs a value that is missing here, so models with it "
                "would be scored on fewer trials. Test for it first, as in if trial.has(COLUMN):."
            )


def _list_mechanisms(model: Model) -> list[Mechanism]:
    """Those that the model is a combination of, if it is: what `dr.combine` made, or delta with some of them freed."""
    recipe = get_recipe(model)
    if recipe["settings"] or any(changes.keys() - {"name", "free"} for changes in recipe["variants"]):
        return []
    if combined := vars(type(model)).get("_mechanisms"):
        return list(combined)
    names = [part.strip() for part in recipe["name"].split("+")]
    names += [name for changes in recipe["variants"] for name in changes.get("free", ())]
    if names[0] == "delta" and all(name in MECHANISMS for name in names):
        return [MECHANISMS[name] for name in names]
    return []


def _can_be_added(mechanism: Mechanism, scored: ScoredModel) -> bool:
    """Not one that changes our own values or log odds, nor one with a parameter that the model already has."""
    if hasattr(mechanism, "sharpen"):
        return False
    own = {entry.parameter for entry in scored.binding.free}
    return "delta" not in (mechanism.name, *mechanism.needs) and not own & collect_attributes([mechanism]).keys()


def _describe_base(model: Model, scored: ScoredModel, traits: Traits) -> Base:
    name, binding = get_name(model), scored.binding
    if list(binding.choices) != ["choice"] or binding.responses != {"choice"} or binding.has_own_terms:
        raise InputError(
            f"{name} accounts for {join_words(sorted(binding.responses))}, and mechanisms can be added only to a model "
            "that makes one choice in a trial, with trial.choose, and scores nothing else."
        )
    own, ours = score_chance(scored), score_chance(score_source(write_model([], traits), scored.data, None))
    if (differs := ~np.isnan(own + ours) & (own != ours)).any():
        raise InputError(
            f"{scored.data.locate(int(differs.argmax()))}: {name} has other options on offer than the trials say. "
            f"State the offers in the reading, as with {spell_option('offered', ('left', 'right'))}, and not in "
            "the model."
        )
    recipe, quote, kind = get_recipe(model), Preamble().quote, type(model)
    is_users = recipe["is_code"] or kind in list_user_classes(model)
    expression, variants = quote(recipe["name"]), list(recipe["variants"])
    copied = kind.__name__
    while copied == CLASS_NAME or (copied != kind.__name__ and copied in [own.__name__ for own in kind.__mro__]):
        copied = f"Earlier{copied}"
    if is_users:
        expression = copied
        if freed := [part for part in recipe["name"].split("+")[1:] if part.isidentifier()]:
            variants.insert(0, {"free": freed})
    for function, keywords in [("model", recipe["settings"]), *(("variant", own) for own in variants)]:
        if keywords:
            expression = f"dr.{function}({', '.join([expression, *(f'{k}={quote(x)}' for k, x in keywords.items())])})"
    if expression != copied:
        expression = f"dr.as_class({expression})"
    base = Base(name, expression, {copied: kind} if is_users else {}, frozenset(get_attributes(model)))
    _check_copy(scored, write_model([], traits, base))
    return base


def _check_copy(scored: ScoredModel, source: str) -> None:
    """The file must give the same likelihood as the model that was given."""
    point = [scale.to_natural(1 / 3) for scale in find_scales(scored)]
    theta = np.tile(np.array(point), (len(scored.data.subjects), 1))
    try:
        copy = score_source(source, scored.data, None)
        is_same = copy.names == scored.names and np.allclose(copy.natural.values(theta), scored.natural.values(theta))
    except TypeError:  # its class takes arguments
        is_same = False
    if not is_same:
        raise InputError(
            f"{get_name(scored.model)} was set up in a way that cannot be written into a file. Give its settings with "
            "dr.model(CLASS, NAME=VALUE), as numbers, text or lists, or make them its class's defaults."
        )
