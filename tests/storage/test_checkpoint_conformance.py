"""LangGraph's own suite for checkpointers."""

import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate

from tests.storage.whole_saver import WholeSaver

pytestmark = pytest.mark.anyio


async def test_the_saver_passes_langgraphs_conformance_suite(db):
    @checkpointer_test(name="graphdock")
    async def saver():
        yield WholeSaver(db)

    report = await validate(saver)

    assert {name: result.failures for name, result in report.results.items() if result.failures} == {}
    passed = {name for name, result in report.results.items() if result.passed and result.tests_passed}
    assert passed >= {
        "put",
        "put_writes",
        "get_tuple",
        "list",
        "delete_thread",
        "delete_for_runs",
        "copy_thread",
        "prune",
    }
