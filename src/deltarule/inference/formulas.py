"""Formulas such as `learning_rate ~ group + drug + (1|session)`: the terms that each parameter gets.

Formulaic parses the terms. It has no notation for random effects, so lme4's (Bates et al., 2015) is split off first.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from deltarule.core.advice import spell_option
from deltarule.core.errors import InputError
from deltarule.core.labels import fold_name
from deltarule.inference.covariates import Covariates
from deltarule.language.model import Model, explain_unknown_parameter, get_name, get_parameters, list_free_parameters

if TYPE_CHECKING:
    from formulaic.parser.types import Term

SUBJECT = "subject"
_RANDOM_TERM = re.compile(r"\(((?:[^()|]|\([^()]*\))*)(\|\|?)([^()|]*)\)")
# A quoted text, a name in backticks, or a bare name that is neither called nor a keyword.
_NAME = re.compile(r"""("[^"]*"|'[^']*')|`([^`]+)`|(?<![\w.])([^\W\d][\w.]*)(?![\w.]|\s*\(|\s*=(?!=))""")
_NOT_COLUMNS = re.compile(r"(np|contr)\..*|True|False|None|and|or|not|in|if|else|Treatment|Sum|Helmert|Diff|Poly")
_CODE = re.compile(r"column_([0-9a-f]+)_")


@dataclass(frozen=True)
class RandomTerm:
    """`(terms | column)`. With `||`, the effects are not correlated."""

    column: str
    terms: tuple[Term, ...]
    has_intercept: bool
    is_correlated: bool


@dataclass(frozen=True)
class Formula:
    """What one parameter depends on. In its terms, columns are written as `encode_column` gives them.

    Attributes:
        tested: The terms that the user gave this parameter.
        allowed: Those given to other parameters, which are allowed for on this one.
        sloped: The terms whose changes within a subject get random slopes.
        random: The random terms that the user wrote, for subjects or for other levels.
    """

    tested: tuple[Term, ...] = ()
    allowed: tuple[Term, ...] = ()
    sloped: tuple[Term, ...] = ()
    random: tuple[RandomTerm, ...] = ()

    @property
    def fixed(self) -> tuple[Term, ...]:
        return (*self.tested, *self.allowed)

    def without(self, column: str) -> Formula:
        """With none of the terms that use this column."""

        def keep(terms: tuple[Term, ...]) -> tuple[Term, ...]:
            return tuple(term for term in terms if column not in list_columns(term))

        random = tuple(replace(own, terms=keep(own.terms)) for own in self.random)
        return Formula(keep(self.tested), keep(self.allowed), keep(self.sloped), random)

    def __str__(self) -> str:
        random = (
            f"({' + '.join(['1' if term.has_intercept else '0', *map(str, term.terms)])} "
            f"{'|' if term.is_correlated else '||'} {term.column})"
            for term in self.random
        )
        return decode_columns(" + ".join([*map(str, self.fixed), *random]) or "1")


def encode_column(name: str) -> str:
    """A name that Formulaic takes as a column, where it would misread `BDI.II`, or take `scale` for a function."""
    return f"column_{name.encode().hex()}_"


def decode_columns(text: object) -> str:
    return _CODE.sub(lambda match: bytes.fromhex(match[1]).decode(), str(text))


def list_columns(*parts: object) -> list[str]:
    """The columns that some terms or factors use."""
    return list(dict.fromkeys(decode_columns(match[0]) for part in parts for match in _CODE.finditer(str(part))))


def list_targets(text: str) -> list[str]:
    """The parameters on a formula's left. None means all of them."""
    left, tilde, right = str(text).partition("~")
    if not tilde or not right.strip():
        raise InputError(
            f'The formula "{text}" needs the form "learning_rate ~ group", or "~ group" for every parameter.'
        )
    return [name for name in re.split(r"[+,\s]+", left) if name not in ("", ".")]


def assign_formulas(
    model: Model, texts: Sequence[str], covariates: Covariates, shared: Sequence[str] = ()
) -> dict[str, Formula]:
    """A formula for each free parameter.

    A term tested on one is allowed for on the others, since a difference in a parameter that cannot show it is
    otherwise found in one that can. `NAME ~ 1` opts out, and so does a parameter that is `shared`. A parameter's
    declared conditions count as tested.
    """
    parameters, free = get_parameters(model), list_free_parameters(model)
    parser, named, for_all = _Parser(covariates), dict[str, Formula](), list[Formula]()
    for text in dict.fromkeys(texts):
        targets, formula = list_targets(text), parser.parse(text.partition("~")[2])
        for name in targets:
            if name not in parameters:
                raise explain_unknown_parameter(model, name, parameters)
            if name not in free:
                raise InputError(f'{name} is held, so "{text}" cannot apply. Free it: {get_name(model)}+{name}.')
            if named.setdefault(name, formula) != formula:
                raise InputError(f'{name} has two formulas. Join them with +, as in "{name} ~ group + age".')
        if not targets:
            for_all.append(formula)
    formulas = {}
    for name in free:
        if name in named and not (named[name].tested or named[name].random):
            levels = [term for formula in for_all for term in formula.random if term.column != SUBJECT]
            formula = Formula(random=tuple(replace(term, terms=()) for term in levels))
        else:
            own = [named[name], *for_all] if name in named else for_all
            others = [formula for other, formula in named.items() if other != name]
            formula = _combine(own, [] if name in shared else others)
        formulas[name] = parser.add_conditions(formula, parameters[name][1].conditions)
    return formulas


def _combine(own: Sequence[Formula], others: Sequence[Formula]) -> Formula:
    tested = _unique(term for formula in own for term in formula.tested)
    allowed = _unique(term for formula in others for term in formula.tested if term not in tested)
    sloped = [term for formula in own for term in formula.sloped]
    sloped += [term for formula in others for term in formula.sloped if term not in tested]
    random = [term for formula in own for term in formula.random]
    columns = {SUBJECT, *(term.column for term in random)}
    random += [term for formula in others for term in formula.random if term.column not in columns]
    return Formula(tested, allowed, _unique(sloped), tuple(dict.fromkeys(random)))


def _unique(terms: Iterable[Term]) -> tuple[Term, ...]:
    return tuple(dict.fromkeys(terms))


class _Parser:
    def __init__(self, covariates: Covariates) -> None:
        self.covariates = covariates
        self._spellings: dict[str, str] = {}

    def parse(self, written: str) -> Formula:
        text = _NAME.sub(self._encode, written.replace("as.factor(", "factor("))
        fixed, has_intercept = self._parse_terms(_RANDOM_TERM.sub("1", text), written)
        if not has_intercept:
            raise InputError(f'"~{written}": keep the intercept. group.csv gives each group its own median.')
        if identities := [name for name in list_columns(*fixed) if self._is_subject(name)]:
            raise InputError(
                f'"~{written}": leave out {identities[0]}. Every subject has parameters of their own already, in the '
                "table of subjects."
            )
        random = []
        for left, bars, right in _RANDOM_TERM.findall(text):
            terms, has_intercept = self._parse_terms(left, written)
            random += [RandomTerm(column, terms, has_intercept, bars == "|") for column in self._list_levels(right)]
        of_subjects = [term for term in random if term.column == SUBJECT]
        sloped = _unique(term for own in of_subjects for term in own.terms) if of_subjects else fixed
        return Formula(fixed, (), sloped, tuple(random))

    def add_conditions(self, formula: Formula, conditions: Sequence[str]) -> Formula:
        if not conditions:
            return formula
        tested = {fold_name(column) for column in list_columns(*formula.tested)}
        if not (lacking := [column for column in conditions if fold_name(column) not in tested]):
            return formula
        terms = self.parse(" * ".join(f"C(`{column}`)" for column in lacking)).tested
        return replace(formula, tested=(*formula.tested, *terms), sloped=(*formula.sloped, *terms))

    def _encode(self, match: re.Match[str]) -> str:
        quoted, in_backticks, bare = match.groups()
        if quoted or (bare and _NOT_COLUMNS.fullmatch(bare) and not self.covariates.has(bare)):
            return match[0]
        name = in_backticks or bare
        self.covariates.check(name)
        return encode_column(self._spellings.setdefault(fold_name(name), name))

    def _parse_terms(self, text: str, written: str) -> tuple[tuple[Term, ...], bool]:
        """The terms beside the intercept, and whether there is one."""
        import formulaic

        try:
            terms = formulaic.SimpleFormula(formulaic.Formula(text))
        except (formulaic.errors.FormulaicError, SyntaxError, ValueError, TypeError) as error:
            problem = decode_columns(str(error).splitlines()[0])
            if "|" in text:
                problem = "a random term goes in brackets, as in (1|session)."
            raise InputError(f'The formula "~{written}" cannot be read: {problem}') from None
        return tuple(term for term in terms if str(term) != "1"), "1" in map(str, terms)

    def _is_subject(self, name: str) -> bool:
        data = self.covariates.data
        return data.has(name) and data.column_of(name) == data.column_of(SUBJECT)

    def _list_levels(self, text: str) -> list[str]:
        """`site/subject` is both levels. Sessions always lie within a subject, so `subject:session` is `session`."""
        levels = []
        for part in text.split("/"):
            columns = list_columns(part)
            others = [name for name in columns if not self._is_subject(name)]
            if not columns or len(others) > 1:
                derive = spell_option("derive")
                raise InputError(f'"{decode_columns(text)}" after | must be one column. Join several with {derive}.')
            is_subject = not others or (len(columns) > 1 and not self.covariates.changes(others[0]))
            levels.append(SUBJECT if is_subject else others[0])
        return levels
