import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph_sdk import Auth
from structlog.testing import capture_logs

from graphdock.auth.authorizer import Authorizer
from graphdock.auth.caller import ANONYMOUS, Caller, User
from graphdock.auth.namespaces import private_namespace
from graphdock.auth.scope import EVERYTHING, AllOf, AnyOf, Equals, Has, Scope
from graphdock.errors import Refused

pytestmark = pytest.mark.anyio

ALICE = Caller(User(identity="alice", org_id="acme"), signed_in=True)


def answering(answer):
    async def handler(ctx, value):
        if isinstance(answer, Exception):
            raise answer
        return answer

    return handler


def authorizer(handlers, decide=True, **options):
    return Authorizer(enabled=True, handlers=handlers, handlers_decide=decide, **options)


async def scope_for(answer, action="read", value=None, decide=True):
    deciding = authorizer({("*", "*"): answering(answer)}, decide)
    return await deciding.authorize(ALICE, "threads", action, {} if value is None else value)


async def test_without_auth_nothing_is_narrowed_or_moved():
    assert await Authorizer().authorize(ANONYMOUS, "threads", "read", {}) == EVERYTHING
    assert await Authorizer().store_namespace(ANONYMOUS, "put", {"namespace": ["a"]}) == ("a",)


@pytest.mark.parametrize("decide", [True, False])
async def test_an_action_with_no_handler_stays_the_owners(decide):
    others = {("threads", "update"): answering(True), ("crons", "*"): answering(True)}
    assert await authorizer(others, decide).authorize(ALICE, "threads", "read", {}) == Scope("alice")


async def test_a_yes_is_final_only_when_handlers_decide():
    assert await scope_for(True) == await scope_for(None) == await scope_for({}) == EVERYTHING
    assert await scope_for(True, decide=False) == Scope("alice")
    assert await scope_for({"a": 1}, decide=False) == Scope("alice", Equals("a", 1))


async def test_the_most_specific_handler_is_the_one_that_runs():
    targets = [("threads", "read"), ("threads", "*"), ("*", "read"), ("*", "*")]
    for rank in range(len(targets)):
        handlers = {target: answering({"by": list(target)}) for target in targets[rank:]}
        scope = await authorizer(handlers).authorize(ALICE, "threads", "read", {})
        assert scope.filter == Equals("by", list(targets[rank]))


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"a": {"$eq": 1}, "b": [2]}, AllOf((Equals("a", 1), Equals("b", [2])))),
        ({"a": {"$contains": "x"}}, Has({"a": ["x"]})),
        ({"a": {"$contains": ("x", "y")}}, Has({"a": ["x", "y"]})),
        ({"$or": [{"a": 1}, {"$and": [{"b": 2}]}]}, AnyOf((Equals("a", 1), AllOf((Equals("b", 2),))))),
        ({"metadata": {"team": "blue"}}, Equals("team", "blue")),
        ({"a": {"$contains": []}}, AnyOf(())),
        ({"$or": []}, AnyOf(())),
        ({"$and": []}, AnyOf(())),
    ],
)
async def test_a_dict_becomes_a_filter(answer, expected):
    assert await scope_for(answer) == Scope(None, expected)


@pytest.mark.parametrize(
    "answer",
    [
        False,
        0,
        "yes",
        [],
        {"a": {"$ne": 1}},
        {"a": {"$eq": 1, "b": 2}},
        {"$not": [{"a": 1}]},
        {"$or": {"a": 1}},
        {"$or": [{}]},
        AssertionError(),
        KeyError("s3cret"),
    ],
    ids=repr,
)
async def test_a_no_a_failure_and_an_answer_that_is_not_understood_all_refuse(answer):
    with capture_logs() as logs, pytest.raises(Refused) as caught:
        await scope_for(answer)
    assert caught.value.status == 403
    assert "s3cret" not in f"{caught.value} {logs}"


async def test_an_http_exception_keeps_its_status_text_and_headers():
    with pytest.raises(Refused, match="pay first") as caught:
        await scope_for(Auth.exceptions.HTTPException(402, "pay first", {"X-Plan": "free"}))
    assert (caught.value.status, caught.value.headers) == (402, {"X-Plan": "free"})


async def test_a_handler_can_stamp_metadata_that_the_client_left_out():
    async def stamp(ctx, value):
        value.setdefault("metadata", {})["team"] = "blue"

    value = {"metadata": None}
    await authorizer({("*", "*"): stamp}).authorize(ALICE, "assistants", "create", value)
    assert value["metadata"] == {"team": "blue"}


async def test_changes_that_an_aegra_handler_returns_are_applied():
    value = {"metadata": {"a": 1}}
    assert await scope_for({"metadata": {"b": 2}}, "create", value, decide=False) == Scope("alice")
    assert value["metadata"] == {"a": 1, "b": 2, "owner": "alice"}
    assert await scope_for({"metadata": {"b": 2}}, "update") == Scope(None, Equals("b", 2))
    value = {"kwargs": {"config": {"configurable": {"a": 1, "b": 1}}}}
    answer = {"config": {"configurable": {"b": 2}}, "context": {"c": 3}}
    assert await scope_for(answer, "create_run", value, decide=False) == Scope("alice")
    assert value["kwargs"] == {"config": {"configurable": {"a": 1, "b": 2}}, "context": {"c": 3}}


async def under_identity(ctx, value):
    value["namespace"] = (ctx.user.identity, *value["namespace"])


@pytest.mark.parametrize(
    ("handlers", "given", "stored"),
    [
        ({}, "notes", "users/alice/notes"),
        ({}, "", "users/alice"),
        ({}, "users/alice/notes", "users/alice/notes"),
        ({}, "users/bob/notes", "users/alice/users/bob/notes"),
        ({}, "orgs/notes", "orgs/acme/notes"),
        ({}, "orgs/acme/notes", "orgs/acme/notes"),
        ({}, "orgs/rival", "orgs/acme/rival"),
        ({("*", "*"): answering(True)}, "notes", "users/alice/notes"),
        ({("store", "get"): answering(True)}, "notes", "users/alice/notes"),
        ({("store", "*"): answering({"owner": "alice"})}, "notes", "users/alice/notes"),
        ({("store", "*"): answering(True)}, "notes", "notes"),
        ({("store", "search"): under_identity}, "notes", "alice/notes"),
        ({("store", "*"): answering({"namespace": ["team"]})}, "notes", "team"),
    ],
)
async def test_a_namespace_is_private_unless_the_store_has_its_own_handler(handlers, given, stored):
    deciding = authorizer(handlers, store_scopes={"orgs": ["org_id"]})
    value = {"namespace": given.split("/") if given else None}
    assert "/".join(await deciding.store_namespace(ALICE, "search", value)) == stored


async def test_a_store_scope_needs_its_attribute():
    with pytest.raises(Refused, match="'team_id'.*store.scopes"):
        await authorizer({}, store_scopes={"t": ["team_id"]}).store_namespace(
            ALICE, "get", {"namespace": ["t"]}
        )


identities = st.lists(st.sampled_from(["a", ".", "*", "%", "2E"]), min_size=1, max_size=3).map("".join)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(identities, identities)
def test_no_user_can_name_a_namespace_of_another(one, other):
    theirs = private_namespace(User(identity=other), ("notes",), {})
    reached = private_namespace(User(identity=one), theirs, {})
    assert (reached[:2] == theirs[:2]) == (one == other)
    assert not {".", "*"} & set(theirs[1])
