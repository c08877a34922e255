"""LangGraph's filters on values, and its conditions on namespaces."""

import operator
from collections.abc import Callable
from typing import Any

from langgraph.store.base import MatchCondition

from memfold_client.langgraph._layout import Namespace

Test = Callable[[Any], bool]

JOINS = {"$and": all, "$or": any}
EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def fields_test(wanted: dict[str, Any]) -> Test:
    """A field that is absent counts as None."""
    tests = [_entry_test(name, condition) for name, condition in wanted.items()]
    return lambda value: isinstance(value, dict) and all(test(value) for test in tests)


def _entry_test(name: str, wanted: Any) -> Test:
    if name in JOINS:
        if not (isinstance(wanted, list | tuple) and wanted and all(isinstance(one, dict) for one in wanted)):
            raise ValueError(f"filter: {name} takes a list of filters.")
        tests = list(map(fields_test, wanted))
        return lambda value: JOINS[name](test(value) for test in tests)
    # A field may be called `$schema`, but this one reads as an operator.
    if name in EQUALITIES | ORDERINGS or (name.startswith("$") and isinstance(wanted, dict | list | tuple)):
        raise ValueError(f"filter: {name} cannot stand in a field's place. Only {' and '.join(JOINS)} can.")
    test = _test(wanted)
    return lambda value: test(value.get(name))


def fits(namespace: Namespace, condition: MatchCondition) -> bool:
    if condition.match_type not in ("prefix", "suffix"):
        raise ValueError(f"A namespace is matched by prefix or by suffix, not by {condition.match_type}.")
    start = 0 if condition.match_type == "prefix" else len(namespace) - len(condition.path)
    return len(namespace) >= len(condition.path) and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, namespace[start:], strict=False)
    )


def _test(wanted: Any) -> Test:
    if isinstance(wanted, dict):
        if not any(name.startswith("$") for name in wanted):
            return fields_test(wanted)
        operators = [_operator_test(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in operators)
    if isinstance(wanted, list | tuple):
        tests = list(map(_test, wanted))
        return lambda value: (
            isinstance(value, list) and len(value) == len(tests) and all(map(operator.call, tests, value))
        )
    return lambda value: bool(value == wanted)


def _operator_test(name: str, operand: Any) -> Test:
    if name in EQUALITIES:
        return lambda value: bool(EQUALITIES[name](value, operand))
    if name not in ORDERINGS:
        raise ValueError(f"filter: {name} is not one of the operators {', '.join(EQUALITIES | ORDERINGS)}.")

    def in_order(value: Any) -> bool:
        try:
            return bool(ORDERINGS[name](float(value), float(operand)))
        except (TypeError, ValueError):  # dates are texts, and an absent field is in no order
            return isinstance(value, str) and isinstance(operand, str) and ORDERINGS[name](value, operand)

    return in_order
