import re

from hypothesis import given, settings
from hypothesis import strategies as st

from graphdock.protocols.mcp.tools import clues, named
from graphdock.records import Assistant

PIECES = st.sampled_from(["a", "b", "_", " ", "-", "é", "1", "assistant", "x" * 54])
NAMES = st.lists(PIECES, max_size=4).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(NAMES.filter(bool), NAMES, max_size=8))
def test_every_assistant_gets_a_valid_name_of_its_own_that_a_call_finds(names):
    assistants = [Assistant(id_, None, 1, "g", name, None, 0, 0, {}, {}, {}) for id_, name in names.items()]
    tools = named(assistants)
    assert list(tools.values()) == assistants
    for name, assistant in tools.items():
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
        narrowed = (
            [each for each in assistants if re.search(".*".join(words), each.name)] for words in clues(name)
        )
        assert next(filter(None, (named(some).get(name) for some in narrowed))) is assistant
