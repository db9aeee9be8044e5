"""The options that fastbow adds to scikit-learn's classes, kept apart from a subclass's own names.

On fastbow's own classes, an option is a plain attribute. A subclass that was written for
scikit-learn may have a ``stemmer`` or a ``b`` of its own. So on a user's subclass, the options are
those in a record, which only fastbow's constructor and ``set_params`` write.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self, TypeVar

from sklearn.base import BaseEstimator

from fastbow import migrations
from fastbow.core.types import Attributes
from fastbow.sklearn_compat import internals

C = TypeVar("C", bound=type[BaseEstimator])

_RECORD = "_given_options"
#: What scikit-learn's own estimators have for each option. `declare` fills it.
_DEFAULTS: Attributes = {}


@dataclass(frozen=True)
class Option:
    #: It must give scikit-learn's result.
    default: object
    constraints: internals.Constraints
    #: Whether it changes a text's terms. If so, all the batches of one fit must agree on it.
    decides_terms: bool = False


def declare(options: Mapping[str, Option]) -> dict[str, Option]:
    """Let `option` read these from scikit-learn's estimators, even before a class adds them."""
    for name, each in options.items():
        _DEFAULTS.setdefault(name, each.default)
    return dict(options)


class HasOptions(BaseEstimator):
    """A base of the classes that add options. Each has its options' defaults as attributes."""

    #: On a user's subclass, the default of each option. On fastbow's own classes it is empty.
    _recorded: ClassVar[Attributes] = {}

    def __init_subclass__(cls, **keywords: object) -> None:
        super().__init_subclass__(**keywords)
        if not cls.__module__.startswith("fastbow."):
            ours, theirs = _parameters_in(cls, "fastbow."), _parameters_in(cls, "sklearn.")
            cls._recorded = {name: ours[name] for name in ours if name not in theirs}

    def get_params(self, deep: bool = True) -> Attributes:
        parameters = super().get_params(deep)
        if self._recorded and has_our_constructor(self):
            parameters |= {name: option(self, name) for name in self._recorded.keys() & parameters}
        return parameters

    def set_params(self, **params: object) -> Self:
        names = self._recorded.keys() & params
        if names and has_our_constructor(self):
            super().set_params(**{name: params[name] for name in params if name not in names})
            _give(self, {name: params[name] for name in names})
            return self
        super().set_params(**params)
        if names:
            # Only the subclass's constructor knows which of its parameters it passes on.
            passed = _record(type(self)(**self.get_params(deep=False)))
            self.__dict__[_RECORD] = _record(self) | {n: passed[n] for n in names & passed.keys()}
        return self

    def _validate_params(self) -> None:
        internals.check_with_options(self, _record(self) if self._recorded else {})

    def __getstate__(self) -> Attributes:
        state = super().__getstate__()
        return state | {_RECORD: _record(self)} if self._recorded else state

    def __setstate__(self, state: Attributes) -> None:
        super().__setstate__(state)
        if self._recorded and _RECORD not in state:
            self.__dict__[_RECORD] = migrations.given_options(self, self._recorded)


def adds_options(
    parent: type, options: Mapping[str, Option], **wider: internals.Constraints
) -> Callable[[C], C]:
    """Give a subclass of ``parent`` these options, which its constructor takes as ``**options``.

    ``wider`` has the further values that it accepts for parameters of ``parent``.
    """

    def decorate(cls: C) -> C:
        *parameters, _ = inspect.signature(constructor := vars(cls)["__init__"]).parameters.values()
        for name, each in declare(options).items():
            setattr(cls, name, _DEFAULTS[name])
            kind = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, kind, default=each.default))
        constructor.__signature__ = inspect.Signature(parameters)
        constraints = {name: each.constraints for name, each in options.items()}
        return internals.accepts(parent, **constraints, **wider)(cls)

    return decorate


def store_parameters(arguments: Attributes, declared: Mapping[str, Option] | None = None) -> None:
    """A constructor only stores its arguments, so it may just pass its ``locals()`` here.

    One that takes ``**options`` also passes their declarations.
    """
    estimator, values = arguments["self"], dict(arguments)
    del values["self"]
    if declared is not None:
        given = values.pop("options")
        for name in given.keys() - declared:
            owner = type(estimator).__name__
            raise TypeError(f"{owner}.__init__() got an unexpected keyword argument {name!r}")
        values |= {name: each.default for name, each in declared.items()} | given
    if names := own_names(estimator):
        estimator.__dict__.setdefault(_RECORD, {})
        _give(estimator, {name: values.pop(name) for name in names & values.keys()})
    for name, value in values.items():
        setattr(estimator, name, value)


def option(estimator: BaseEstimator, name: str) -> Any:
    """A parameter's value. scikit-learn's own estimators have each of fastbow's at its default."""
    if isinstance(estimator, HasOptions):
        if name in estimator._recorded:
            return _record(estimator).get(name, estimator._recorded[name])
    elif name in _DEFAULTS:
        return _DEFAULTS[name]
    return getattr(estimator, name)


def own_names(estimator: BaseEstimator) -> set[str]:
    """The options whose attributes belong to a user's subclass."""
    return set(getattr(estimator, "_recorded", ()))


def options_are_attributes(estimator: BaseEstimator) -> bool:
    return isinstance(estimator, HasOptions) and not estimator._recorded


def has_our_constructor(estimator: BaseEstimator) -> bool:
    return type(estimator).__init__.__module__.startswith("fastbow.")


def _parameters_in(cls: type, package: str) -> Attributes:
    """The default of each parameter of the constructors that ``cls`` inherits from that package."""
    bases = [b for b in cls.__mro__ if b.__module__.startswith(package) and "__init__" in vars(b)]
    signatures = [inspect.signature(vars(base)["__init__"]) for base in reversed(bases)]
    return {name: each.default for s in signatures for name, each in s.parameters.items()}


def _give(estimator: HasOptions, values: Attributes) -> None:
    """Record the options. Each is also shown as an attribute, unless the subclass has its own."""
    for name, value in values.items():
        found, earlier = inspect.getattr_static(estimator, name, None), option(estimator, name)
        # Pickling keeps the identity of every value but a number.
        is_ours = found is earlier or (isinstance(found, Real) and earlier == found)
        if is_ours or (found is None and value is not estimator._recorded[name]):
            setattr(estimator, name, value)
    # A shallow copy may share the record, so it is never changed in place.
    estimator.__dict__[_RECORD] = _record(estimator) | values


def _record(estimator: HasOptions) -> Attributes:
    if _RECORD not in (own := estimator.__dict__):
        # A subclass's own `__setstate__` may have loaded an older pickle without calling ours.
        is_bypassed = not estimator.__setstate__.__module__.startswith("fastbow.")
        if is_bypassed and (
            own.keys() >= estimator._recorded.keys() or migrations.OPTIONS_RECORD in own
        ):
            own[_RECORD] = migrations.given_options(estimator, estimator._recorded)
    return own.get(_RECORD, {})
