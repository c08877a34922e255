"""The checker. It shares no code with the server.

Envelopes say which writes landed, and in what order. Folding those writes' effects gives every state that
each stream has been in, pruned or not, and each read must have seen one of them that was current at the time.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from bench.faults.history import Envelope, History, Outcome, Read, Rule, State, Violation, Write


class Step(NamedTuple):
    state: State
    possible_from: float  # when its write was sent
    certain_from: float | None  # when it was acknowledged


def check(histories: Iterable[History], log: Sequence[Envelope]) -> Iterator[Violation]:
    """`log` is in order of stream and seq."""
    yield from _gaps(log)
    by_item = defaultdict(list)
    for envelope in log:
        if envelope.item is not None:
            by_item[envelope.item].append(envelope)
    for history in histories:
        for rule, detail in _check_item(history, by_item.pop(history.name, [])):
            yield Violation(rule, f"{history.name}: {detail}")
    for envelopes in by_item.values():
        yield Violation(Rule.STRAY, f"stream {envelopes[0].stream}")


def _gaps(log: Sequence[Envelope]) -> Iterator[Violation]:
    for stream, envelopes in groupby(log, key=lambda envelope: envelope.stream):
        seq = version = 0
        for envelope in envelopes:
            if envelope.seq != seq + 1 or envelope.version not in (version, version + 1):
                after = f"event {envelope.seq} (version {envelope.version}) follows {seq} (version {version})"
                yield Violation(Rule.GAP, f"stream {stream}: {after}")
            seq, version = envelope.seq, envelope.version


def _check_item(history: History, log: Sequence[Envelope]) -> Iterator[Violation]:
    erasure = next((write for write in history.writes if write.erases and write.outcome != Outcome.REFUSED), None)
    if erasure and not log:
        gone_by = erasure.ended if erasure.outcome == Outcome.ACKNOWLEDGED else float("inf")
        for read in history.reads:
            if read.saw.get("live") and (read.final or read.sent > gone_by):
                yield Violation(Rule.UNERASED, f"{read.view} shows it")
        return

    landings = defaultdict(list)
    for envelope in log:
        landings[envelope.principal].append(envelope)
    for write in history.writes:
        yield from _count(write, landings.pop(write.principal, []))
    for principal in landings:
        yield Violation(Rule.STRAY, f"by {principal}")

    start = Step(history.initial, float("-inf"), None)
    timelines: dict[str, list[Step]] = defaultdict(lambda: [start])
    writes = {write.principal: write for write in history.writes}
    for _, envelopes in groupby(log, key=lambda envelope: envelope.stream):
        if landed := [(envelope, writes[envelope.principal]) for envelope in envelopes if envelope.principal in writes]:
            steps = timelines[landed[0][1].part] = [start]
            for envelope, write in landed:
                yield from _apply(steps, envelope, write)
    for part in {read.part for read in history.reads}:
        yield from _check_reads(timelines[part], [read for read in history.reads if read.part == part])


def _count(write: Write, envelopes: Sequence[Envelope]) -> Iterator[Violation]:
    streams = Counter(envelope.stream for envelope in envelopes)
    tasks = {envelope.task for envelope in envelopes}
    times = max([len(tasks), *streams.values()])
    what = f"{write.action} by {write.principal}"
    if write.erases:
        if write.outcome == Outcome.ACKNOWLEDGED:
            yield Violation(Rule.UNERASED, "the log still has its events")
    elif not times:
        if write.outcome == Outcome.ACKNOWLEDGED:
            yield Violation(Rule.LOST, what)
    elif write.outcome == Outcome.REFUSED:
        yield Violation(Rule.REFUSED, what)
    elif times > (write.attempts if write.outlived_key else 1):
        yield Violation(Rule.DOUBLED, f"{what}, {write.outcome}: sent {write.attempts} times, there {times} times")
    elif times == 1 and len(streams) != write.streams:
        yield Violation(Rule.MISAPPLIED, f"{what} changed {len(streams)} streams of {write.streams}")
    elif write.outcome == Outcome.ACKNOWLEDGED and write.task not in tasks and not write.outlived_key:
        yield Violation(Rule.MISAPPLIED, f"{what} was acknowledged with another task than the log has")


def _apply(steps: list[Step], envelope: Envelope, write: Write) -> Iterator[Violation]:
    before = steps[-1].state
    after = {**before, **write.effect(before)}
    acknowledged = write.outcome == Outcome.ACKNOWLEDGED and write.task == envelope.task
    steps.append(Step(after, write.sent, write.ended if acknowledged else None))
    what = f"{write.action} by {write.principal}"
    if not _agrees(write.requires, before):
        yield Violation(Rule.MISAPPLIED, f"{what} required {write.requires}, and landed on {_brief(before)}")
    if acknowledged and write.version not in (None, envelope.version):
        yield Violation(Rule.MISAPPLIED, f"{what} was told version {write.version}, and made {envelope.version}")


def _check_reads(steps: Sequence[Step], reads: Sequence[Read]) -> Iterator[Violation]:
    """A read may see nothing older than any write or read that had ended when it began."""
    ended = [(step.certain_from, index) for index, step in enumerate(steps) if step.certain_from is not None]
    heapq.heapify(ended)
    floor = 0
    for read in sorted(reads, key=lambda read: read.sent):
        while ended and ended[0][0] < read.sent:
            floor = max(floor, heapq.heappop(ended)[1])
        oldest = len(steps) - 1 if read.final else floor
        fitting = [
            i for i, step in enumerate(steps) if step.possible_from <= read.ended and _agrees(read.saw, step.state)
        ]
        if current := [index for index in fitting if index >= oldest]:
            heapq.heappush(ended, (read.ended, current[0]))
        else:
            detail = f"{read.view} gave {_brief(read.saw)}, after {_brief(steps[oldest].state)}"
            yield Violation(Rule.STALE if fitting else Rule.WRONG, detail)


def _agrees(some: State, state: State) -> bool:
    return all(value == state[name] for name, value in some.items())


def _brief(state: State) -> State:
    return {name: value[-40:] if isinstance(value, str) else value for name, value in state.items()}
