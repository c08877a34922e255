"""Every kind of stream. To add one, name it in `Kind` and give its package here a `kinds.py` that lists its rules."""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules

from events import domain
from events.domain.aggregate import History, KindRules
from events.domain.model import Kind

_DECLARED: dict[Kind, KindRules] = {
    rules.kind: rules
    for package in iter_modules(domain.__path__, f"{domain.__name__}.")
    if package.ispkg
    for rules in import_module(f"{package.name}.kinds").KINDS
}
RULES = {kind: _DECLARED[kind] for kind in Kind}


def kinds_that(test: Callable[[KindRules], object]) -> tuple[Kind, ...]:
    return tuple(kind for kind, rules in RULES.items() if test(rules))


TEACHES = {kind: rules.teaches for kind, rules in RULES.items() if rules.teaches}
LISTABLE_KINDS = kinds_that(lambda rules: rules.history >= History.EVENTS)
RESTORABLE_KINDS = kinds_that(lambda rules: rules.history >= History.UNDO)
REVIEWED_KINDS = kinds_that(lambda rules: rules.aggregate.review)
SHARED_KINDS = kinds_that(lambda rules: rules.shared)
