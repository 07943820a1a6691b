"""A filter gives the same threads in SQL, through the label index, and in Python."""

import asyncio
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphdock.auth.scope import AllOf, AnyOf, Equals, Has, Scope
from graphdock.records import Page
from graphdock.storage import threads
from graphdock.storage.matching import admits, contains
from tests.storage.whole_saver import blank

pytestmark = pytest.mark.anyio

KEYS = st.sampled_from(["a", "b.c", "'\"; --", "$[0]", "é"])
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, 2.5, "1", "", "%_", "true"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=3,
)
METADATA = st.dictionaries(KEYS, VALUES, max_size=3)


@st.composite
def cases(draw):
    documents = draw(st.lists(METADATA, min_size=1, max_size=6))
    pairs = st.tuples(KEYS, VALUES)
    if stored := [pair for document in documents for pair in document.items()]:
        pairs |= st.sampled_from(stored)
    filters = st.recursive(
        pairs.map(lambda pair: Equals(*pair))
        | st.lists(pairs, max_size=2).map(lambda found: Has(dict(found))),
        lambda inner: st.builds(
            lambda kind, parts: kind(tuple(parts)),
            st.sampled_from([AllOf, AnyOf]),
            st.lists(inner, max_size=2),
        ),
        max_leaves=3,
    )
    return documents, draw(filters)


async def test_sql_and_python_agree_on_every_filter(db):
    async def compare(documents, condition):
        owner = str(uuid.uuid4())
        records = [blank(str(uuid.uuid4()), metadata=document) for document in documents]
        for record in records:
            record.owner = owner
        await db.write(lambda connection: threads.insert_if_absent(connection, records))
        scope = Scope(owner, condition)
        found = await db.read(lambda connection: threads.search(connection, threads.Query(scope), Page(100)))
        assert {t.thread_id for t in found} == {
            t.thread_id for t in records if admits(scope, owner, t.metadata)
        }

    @settings(max_examples=200, derandomize=True, deadline=None, database=None)
    @given(cases())
    def check(case):
        db.from_thread(compare(*case))

    await asyncio.to_thread(check)


@pytest.mark.parametrize(
    ("whole", "part", "expected"),
    [
        (2, "2", False),
        (1, True, False),
        (2.0, 2, True),
        ([1, 2], [2], True),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1}}, True),
        ([1], 1, False),
    ],
)
def test_containment_is_typed_and_nested(whole, part, expected):
    assert contains(whole, part) is expected
