"""What keeps the read side safe to extend."""

import re

from events.domain.model import Kind
from events.domain.registry import REVIEWED_KINDS, RULES
from projections import registry
from projections.kinds.registry import ALL, REVIEWED
from tests.harness import ROOT

ON_STREAMS = re.compile(r"\b(?:FROM|JOIN|UPDATE|INTO|USING|TABLE)[\s\"f]+(?:public\.)?streams\b|, streams s\b")


def test_every_kind_has_one_view_and_a_table():
    assert sorted(kind for view in ALL for kind in view.kinds) == sorted(Kind)
    for view in ALL:
        assert len({RULES[kind].aggregate.state for kind in view.kinds}) == 1
        assert f"CREATE TABLE {view.table} (" in registry.read_models()["current"].tables


def test_the_views_agree_with_the_rules():
    assert {kind for view in REVIEWED for kind in view.kinds} == set(REVIEWED_KINDS)
    assert [kind for view in ALL for kind in view.searched if kind not in view.kinds or RULES[kind].raw] == []


def test_every_read_model_is_registered():
    assert {file.parent.name for file in ROOT.glob("projections/*/declaration.py")} == set(registry.NAMES)


def test_only_the_store_has_sql_on_streams():
    packages = ("api", "events", "memfold", "projections", "workers")
    files = [file for package in packages for kind in ("py", "sql") for file in (ROOT / package).rglob(f"*.{kind}")]
    folders = {file.parent.relative_to(ROOT).as_posix() for file in files if ON_STREAMS.search(file.read_text())}
    assert folders - {"memfold/migrations"} == {"events/store"}
