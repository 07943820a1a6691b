from urllib.parse import unquote, urlsplit

import pytest

POSTGRES = "postgresql://u:hunter2@db/app"


def test_dotenv_fills_in_what_the_shell_lacks(load, folder):
    text = "\ufeffPORT=1 # inline\r\nexport A='x y'\r\nB=${A}!\r\nmax_search_limit=7\r\nLOG_LEVEL=\r\n"
    (folder / ".env").write_text(text, newline="")
    env = {"PORT": "2"}
    loaded = load({}, env)
    assert (env["A"], env["B"], loaded.port, loaded.limits.page, loaded.logs.level) == (
        "x y",
        "x y!",
        2,
        7,
        "INFO",
    )


def test_a_flag_beats_the_shell_and_the_shell_beats_dotenv_in_any_case(load, folder):
    (folder / ".env").write_text("PORT=1")
    assert load().port == 1
    assert load({}, {"PORT": "2"}, port=3).port == 3


def test_dotenv_beside_the_config_replaces_that_of_the_working_directory(load, folder):
    (folder / ".env").write_text("PORT=1\nMAX_SEARCH_LIMIT=5")
    assert load(name="app/aegra.json").port == 1
    (folder / "app/.env").write_text("PORT=2")
    loaded = load(name="app/aegra.json")
    assert (loaded.port, loaded.limits.page) == (2, 1000)


def test_env_file_beats_the_env_key_which_beats_dotenv(load, refusal, folder):
    (folder / ".env").write_text("PORT=1")
    (folder / "key.env").write_text("PORT=2")
    (folder / "flag.env").write_text("PORT=3")
    assert load({"env": "key.env"}).port == 2
    assert load({"env": {"PORT": 4, "CRON_ENABLED": False}}).crons.enabled is False
    assert load({"env": "key.env"}, env_file=folder / "flag.env").port == 3
    assert "env names gone.env" in load({"env": "gone.env"}).warnings[0]
    assert "--env-file names" in refusal(env_file=folder / "gone.env")


@pytest.mark.parametrize(
    ("name", "command", "port"),
    [("langgraph.json", "dev", 1), ("langgraph.json", "serve", 2), ("aegra.json", "dev", 2)],
)
def test_the_env_key_beats_the_shell_only_as_under_langgraph_dev(load, name, command, port):
    assert load({"env": {"PORT": "1"}}, {"PORT": "2"}, name=name, command=command).port == port


def test_a_broken_dotenv_line_is_named_and_not_quoted(refusal, folder):
    (folder / ".env").write_text(f'A=1\n\nDATABASE_URL "{POSTGRES}"\n')
    assert refusal() == f"{folder}/.env: line 3 is not of the form NAME=value. Correct or remove it."


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"PORT": "http"}, "PORT: must be a valid integer, not 'http'."),
        (
            {"AEGRA_CHECKPOINT_DURABILITY": "fast"},
            "AEGRA_CHECKPOINT_DURABILITY: must be 'sync', 'async' or 'exit'",
        ),
        ({"BG_JOB_TIMEOUT_SECS": "nan"}, "BG_JOB_TIMEOUT_SECS: must be a finite number"),
        ({"AEGRA_THREAD_TTL": "soon"}, "must be minutes"),
        ({"DATABASE_SCHEMA": 'a"; drop'}, "DATABASE_SCHEMA: "),
        ({"DATABASE_URL": "mysql://u:hunter2@db/app"}, "DATABASE_URL is not a database URL"),
        ({"DATABASE_URL": "sqlite:///:memory:"}, "DATABASE_URL is not a database URL"),
        ({"LANGGRAPH_AES_KEY": "hunter2"}, "LANGGRAPH_AES_KEY: must be 16, 24 or 32 bytes"),
        ({"LEASE_DURATION_SECONDS": "4", "HEARTBEAT_INTERVAL_SECONDS": "2"}, "more than twice"),
        ({"REDIS_BROKER_ENABLED": "true"}, "REDIS_BROKER_ENABLED needs PostgreSQL"),
        ({"GRAPHDOCK_WORKERS": "2"}, "--workers needs PostgreSQL"),
        ({"GRAPHDOCK_ROLE": "api"}, "--role needs PostgreSQL"),
        ({"REQUIRE_DATABASE_URL": "true"}, "Set DATABASE_URL"),
    ],
)
def test_a_bad_variable_stops_the_start_and_shows_no_secret(refusal, env, expected):
    message = refusal({}, env)
    assert expected in message
    assert "hunter2" not in message


def test_no_secret_is_in_the_repr_of_settings(load):
    secret = "hunter2-hunter2-"
    names = (
        "LANGGRAPH_AES_KEY",
        "KEY",
        "LG_WEBHOOK_KEY",
        "LANGFUSE_SECRET_KEY",
        "OTEL_EXPORTER_OTLP_HEADERS",
    )
    env = dict.fromkeys(names, secret * 2) | {"DATABASE_URL": POSTGRES}
    config = {
        "env": {"OPENAI_API_KEY": secret},
        "auth": {"api_keys": [{"identity": "ci", "env": "KEY"}]},
        "webhooks": {"headers": {"x": "${{ env.LG_WEBHOOK_KEY }}"}},
        "mcp_servers": [{"name": "a", "url": "https://x/?key=${KEY}", "headers": {"a": "${KEY}"}}],
    }
    loaded = load(config, env | {"REDIS_BROKER_ENABLED": "1", "REDIS_URL": "redis://:hunter2@r"})
    assert loaded.aes_key.get_secret_value() == loaded.webhooks.headers["x"] == secret * 2
    assert "hunter2" not in f"{loaded!r} {loaded}"


def test_variables_replace_the_checkpointer_section(load):
    config = {"checkpointer": {"durability": "exit", "ttl": {"strategy": "keep_latest", "default_ttl": 9}}}
    assert load(config).durability == "exit"
    loaded = load(config, {"AEGRA_CHECKPOINT_DURABILITY": "sync", "AEGRA_THREAD_TTL": "3"})
    ttl = loaded.checkpointer.ttl
    assert (loaded.durability, ttl.strategy, ttl.default_ttl) == ("sync", "delete", 3)
    assert load({}, {"LANGGRAPH_THREAD_TTL": '{"sweep_limit": 5}'}).checkpointer.ttl.sweep_limit == 5


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, (1000, 2, 8)),
        ({"WORKER_COUNT": "2"}, (20, 2, 8)),
        ({"WORKER_COUNT": "2", "MAX_CONCURRENT_RUNS": "5"}, (5, 2, 8)),
        ({"HEARTBEAT_INTERVAL_SECONDS": "10"}, (1000, 10, 40)),
        ({"LEASE_DURATION_SECONDS": "2"}, (1000, 0.5, 2)),
    ],
)
def test_engine_settings_follow_from_those_that_are_given(load, env, expected):
    engine = load({}, env).engine
    assert (engine.max_runs, engine.heartbeat_s, engine.lease_s) == expected


def test_a_url_beats_the_parts(load, folder):
    assert load({}, {"DATABASE_URI": POSTGRES, "POSTGRES_HOST": "other"}).database.url == POSTGRES
    database = load({}, {"DATABASE_URL": "sqlite:///data/a.db", "POSTGRES_HOST": "other"}).database
    assert (database.url, database.sqlite_path) == (None, folder / "data/a.db")


def test_the_parts_count_under_dev_only_with_the_flag(load):
    env = {"POSTGRES_HOST": "::1", "POSTGRES_PASSWORD": "p@ss/%41"}
    url = urlsplit(load({}, dict(env)).database.url)
    assert (url.hostname, url.port, unquote(url.password), url.path) == ("::1", 5432, "p@ss/%41", "/aegra")
    assert load({}, dict(env), command="dev", postgres=True).database.url == url.geturl()
    plain = load({}, dict(env), command="dev")
    assert plain.database.url is None
    assert "--postgres" in plain.warnings[0]


def test_the_variables_that_kubernetes_sets_for_a_service_are_no_database(load):
    env = {
        "POSTGRES_PORT": "tcp://10.0.0.1:5432",
        "REDIS_PORT": "tcp://10.0.0.2:6379",
        "REDIS_URL": "redis://r",
    }
    loaded = load({}, env)
    assert (loaded.database.url, loaded.redis) == (None, None)
