"""Procedures, as the rest of memfold knows them."""

from events.domain.aggregate import Aggregate, History, KindRules, by_type
from events.domain.model import Kind
from events.domain.procedures.model import Procedure, ProcedureEvent, evolve
from events.domain.procedures.portability import ProcedurePortability
from events.domain.procedures.rules import decide_verdict, may_see, may_trace
from events.domain.review import Review

AGGREGATE = Aggregate(
    state=Procedure,
    events=by_type(ProcedureEvent),
    evolve=evolve,
    portability=ProcedurePortability(),
    review=Review(decide_verdict),
    may_know=may_see,
    may_trace=may_trace,
    served_version=lambda procedure: procedure.shown.version,
)

KINDS = (
    KindRules(
        kind=Kind.PROCEDURE,
        aggregate=AGGREGATE,
        history=History.EVENTS,
        shared=True,
        keeps_every_version=True,
        versions_route="procedures/history",
    ),
)
