"""`graphdock check`."""

import re

from tests.deploy.support import write_files
from tests.support import free_port, query, run_graphdock

GRAPH = """
from langgraph.graph import START, MessagesState, StateGraph

graph = StateGraph(MessagesState).add_node("a", lambda state: {}).add_edge(START, "a")
"""
OPEN = {"graphs": {"agent": "./graph.py:graph"}}
CLOSED = OPEN | {"auth": {"api_keys": [{"identity": "ada", "env": "ADA_KEY"}]}}
GOOD_KEY = {"ADA_KEY": "k" * 32}


def check(folder, config, *flags, **env):
    """The exit code, and each row's subject, result and detail."""
    write_files(folder, {"aegra.json": config, "graph.py": GRAPH})
    done = run_graphdock("check", *flags, cwd=folder, env=env)
    rows = re.findall(r"(?m)^(\S.*?)  +(ok|warning|failed) *(.*(?:\n  .*)*)", done.stdout)
    assert rows, done.stdout
    return done.returncode, rows


def details(rows, result):
    return {subject: detail for subject, found, detail in rows if found == result}


def test_a_sound_deployment_passes_and_is_left_untouched(tmp_path, postgres_database, redis_env):
    code, rows = check(tmp_path, CLOSED, "--strict", **GOOD_KEY, **postgres_database.env, **redis_env)

    assert code == 0
    assert details(rows, "ok").keys() >= {"Config", "Graph agent", "Auth", "Database", "Migrations", "Redis"}
    assert query(postgres_database.url, "SELECT 1 FROM pg_namespace WHERE nspname = 'graphdock'") == []


def test_one_fault_hides_no_other_and_no_password_is_shown(tmp_path):
    write_files(tmp_path, {"broken.py": "import no_such_package  # [red]"})
    graphs = {"broken": "./broken.py:graph", **OPEN["graphs"]}
    config = {"graphs": graphs, "auth": {"path": "./auth.py:auth"}, "http": {"app": "./graph.py:app"}}
    env = {
        "DATABASE_URL": f"postgresql://u:hunter2@127.0.0.1:{free_port()}/d",
        "REDIS_BROKER_ENABLED": "true",
        "REDIS_URL": f"redis://:hunter2@127.0.0.1:{free_port()}",
    }

    code, rows = check(tmp_path, config, **env)

    assert code == 1
    assert details(rows, "failed").keys() == {"Graph broken", "Auth", "App", "Database", "Redis"}
    assert "import no_such_package  # [red]" in details(rows, "failed")["Graph broken"]
    assert "Graph agent" in details(rows, "ok")
    assert "hunter2" not in str(rows)


def test_a_config_that_does_not_load_is_the_only_row(tmp_path):
    code, [(subject, result, detail)] = check(tmp_path, '{"graphs": }')

    assert (code, subject, result) == (1, "Config", "failed")
    assert "line 1" in detail


def test_missing_migrations_fail_only_if_the_start_would_not_apply_them(tmp_path, database):
    env = database.env | {"RUN_MIGRATIONS_ON_STARTUP": "false"}

    code, rows = check(tmp_path, OPEN, **env)
    assert (code, list(details(rows, "failed"))) == (1, ["Migrations"])
    assert not (tmp_path / ".graphdock").exists()

    run_graphdock("db", "upgrade", cwd=tmp_path, env=env)
    code, rows = check(tmp_path, OPEN, **env)
    assert (code, details(rows, "ok")["Migrations"]) == (0, "Up to date")


def test_a_key_that_does_not_fit_a_live_database_fails(serve):
    server = serve(files={"aegra.json": OPEN, "graph.py": GRAPH}, env={"LANGGRAPH_AES_KEY": "a" * 16})

    code, rows = check(server.folder, OPEN, LANGGRAPH_AES_KEY="b" * 16)

    assert code == 1
    assert "not the key" in details(rows, "failed")["Database"]


def test_unsafe_settings_are_warnings_which_strict_makes_failures(tmp_path):
    config = OPEN | {
        "http": {"cors": {"allow_origins": ["*"]}},
        "webhooks": {"url": {"disable_loopback": False}},
    }

    code, rows = check(tmp_path, config)

    risks = [detail for subject, result, detail in rows if (subject, result) == ("Safety", "warning")]
    assert code == 0
    assert [risk.split()[0] for risk in risks] == ["There", "http.cors", "webhooks.url.disable_loopback"]
    code, rows = check(tmp_path, CLOSED, "--strict", ADA_KEY="short-key")
    assert code == 1
    assert "ADA_KEY is short" in details(rows, "warning")["Safety"]
