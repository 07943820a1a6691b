"""A search under a handler's filter finds what a plain reading of every thread finds."""

import random

import pytest

from graphdock.auth.filters import parse_filter
from graphdock.auth.scope import Scope
from graphdock.config.settings import Settings
from graphdock.records import Page, Thread
from graphdock.storage import threads
from graphdock.storage.matching import admits, contains
from graphdock.storage.setup import make_database, prepare

pytestmark = pytest.mark.anyio

USERS = ["busy", "busier", "rare"]
QUOTED = 'it\'s "a.b" $[0]'
FILTERS = [
    {"owner": "busy"},
    {"owner": "rare"},
    {"owner": "nobody"},
    {"members": {"$contains": "busy"}},
    {"members": {"$contains": ["busy", "rare"]}},
    {"$or": [{"owner": "busy"}, {"members": {"$contains": "busier"}}]},
    {"owner": "busier", QUOTED: 1},
    {"owner": None},
    {"$or": []},
]


async def test_pages_and_counts_are_right_for_users_with_few_and_many_threads(database, tmp_path):
    choose = random.Random(0)
    made = []
    for number in range(400):
        owner = choose.choices(USERS, [10, 20, 1])[0]
        named = owner if choose.random() < 0.9 else choose.choice(USERS)  # handed over to another user
        metadata = {"owner": named, "members": choose.sample(USERS, 2), QUOTED: number % 3}
        made.append(Thread(f"t{number}", owner, number, choose.randrange(100), 0, metadata=metadata))
    made.sort(key=lambda thread: (thread.updated_at, thread.thread_id), reverse=True)
    storage = make_database(Settings(database={"url": database.url, "sqlite_path": tmp_path / "db"}))
    await storage.open()
    try:
        await prepare(storage, migrate=True)
        await storage.write(lambda connection: threads.insert_if_absent(connection, made))
        for answer in FILTERS:
            for owner, wanted in ((None, None), ("busy", None), (None, {QUOTED: 2})):
                query = threads.Query(Scope(owner, parse_filter(answer)), wanted)
                expected = [
                    thread.thread_id
                    for thread in made
                    if admits(query.scope, thread.owner, thread.metadata)
                    and contains(thread.metadata, wanted or {})
                ]

                async def read(connection, query=query):
                    pages = [
                        await threads.search(connection, query, Page(7, n, "updated_at", True))
                        for n in (0, 7)
                    ]
                    return [t.thread_id for page in pages for t in page], await threads.count(
                        connection, query
                    )

                assert await storage.read(read) == (expected[:14], len(expected)), (answer, owner, wanted)
    finally:
        await storage.close()
