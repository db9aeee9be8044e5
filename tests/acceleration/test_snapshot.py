"""A snapshot notices each change to what it was given, with and without the versions of dicts."""

from types import ModuleType

import pytest
from fastbow.core import native


@pytest.fixture(params=[True, False], autouse=True)
def dict_versions(request):
    native.use_dict_versions(request.param)
    yield
    native.use_dict_versions(True)


def watched():
    class Base:
        rules = [("s", ["a"])]  # noqa: RUF012

    class Derived(Base):
        def method(self):
            pass

    thing, module = Derived(), ModuleType("module")
    thing.mode, thing.pool, thing.stops = "one", {"a": "b", "c": ["d"]}, {"x", "y"}
    thing.large, thing.loop = dict.fromkeys(range(2000)), []
    thing.loop += [thing.loop] * 1000
    module.limit, module.cache = 1, {}
    names = locals() | {"items": [1], "table": {"a": []}}
    keys = [(names["table"], "a"), (names["table"], "missing")]
    snapshot = native.Snapshot(thing, module, names["items"], keys=keys)
    assert snapshot.is_current()
    return snapshot, names


@pytest.mark.parametrize(
    "change",
    [
        "thing.mode = 'two'",
        "del thing.mode",
        "thing.method = len",
        "thing.__class__ = Base",
        "thing.__dict__ = {}",
        "thing.pool['a'] = 'z'",
        "thing.pool['z'] = thing.pool.pop('c')",
        "thing.pool['c'].append('e')",
        "thing.stops ^= {'x', 'z'}",
        "thing.stops = frozenset(thing.stops)",
        "thing.large[-1] = None",
        "Derived.method = len",
        "Base.other = 1",
        "Base.rules[0][1][0] = 'b'",
        "module.limit = 2",
        "items[0] = 1.0",
        "table['a'].append(1)",
        "table['missing'] = None",
        "del table['a']",
    ],
)
def test_a_change_is_noticed(change):
    snapshot, names = watched()
    exec(change, names)
    assert not snapshot.is_current()


@pytest.mark.parametrize(
    "change",
    [
        "thing.mode = ''.join(['o', 'ne'])",
        "thing.pool = {'a': 'b', 'c': ['d']}",
        "Derived.other = 1; del Derived.other",
        "module.cache[1] = 2",
        "table['b'] = 1",
    ],
)
def test_equal_contents_and_what_is_not_watched_are_no_change(change):
    snapshot, names = watched()
    exec(change, names)
    assert snapshot.is_current()


def test_an_equal_dict_is_watched_in_its_turn():
    snapshot, names = watched()
    names["thing"].pool = pool = {"a": "b", "c": ["d"]}
    assert snapshot.is_current()
    pool["c"].clear()
    assert not snapshot.is_current()
