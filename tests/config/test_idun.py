import pytest

AGENT = """\
agent:
  type: LANGGRAPH
  config:
    name: My Chat
    graph_definition: agent.py:graph
"""
SQLITE = AGENT + "    checkpointer: {type: sqlite, db_url: 'sqlite:///chat.db'}\n"


@pytest.fixture
def idun(load):
    return lambda text, **env: load(text, env, name="config.yaml")


def test_the_agent_is_the_one_graph_on_the_embedded_database(idun, folder):
    loaded = idun(AGENT + "prompts:\n")
    assert {name: graph.path for name, graph in loaded.graphs.items()} == {"My Chat": "agent.py:graph"}
    assert (loaded.port, loaded.database.sqlite_path.parent) == (8000, folder / ".graphdock")
    assert (loaded.database.temporary, loaded.warnings) == (False, ())


def test_a_variable_fills_in_the_port_and_port_beats_it(idun):
    text = AGENT + "server:\n  api:\n    port: ${API}\n"
    assert idun(text, API="9").port == 9
    assert idun(text, API="9", PORT="10").port == 10


def test_an_existing_database_is_not_used(idun, folder):
    (folder / "chat.db").write_text("theirs")
    assert idun(SQLITE).database.sqlite_path == folder / "chat.graphdock.db"


def test_the_checkpointer_chooses_the_database_unless_the_environment_names_postgres(idun):
    postgres = AGENT + "    checkpointer:\n      type: postgres\n      dbUrl: ${DB}\n"
    assert idun(postgres, DB="postgres://a/b").database.url == "postgres://a/b"
    assert idun(AGENT + "    checkpointer: {type: memory}\n").database.temporary
    replaced = idun(SQLITE, DATABASE_URL="postgres://c/d")
    assert replaced.database.url == "postgres://c/d"
    assert "is not used" in replaced.warnings[0]


def test_sso_becomes_oidc(idun):
    sso = "sso: {enabled: %s, issuer: 'https://id.example.com', clientId: app, allowedDomains: [example.com]}"
    oidc = idun(AGENT + sso % "true").auth.oidc
    assert (oidc.issuer, oidc.audience, oidc.allowed_domains) == (
        "https://id.example.com",
        "app",
        ["example.com"],
    )
    assert not idun(AGENT + sso % "false").auth.enabled


def test_both_forms_of_observability_read_bare_variables(idun):
    old = "    observability: {provider: langfuse, enabled: true, options: {public_key: $A}}\n"
    new = "observability:\n- {provider: PHOENIX, config: {projectName: $A}}\n"
    off = "- {provider: LANGSMITH, enabled: false, config: {api_key: $UNSET}}\n"
    entries = idun(AGENT + old + new + off, A="a").observability
    assert [(entry.provider, entry.config) for entry in entries if entry.enabled] == [
        ("PHOENIX", {"project_name": "a"}),
        ("LANGFUSE", {"public_key": "a"}),
    ]


def test_text_that_looks_like_a_number_or_a_date_stays_as_written(idun):
    loaded = idun(
        AGENT + "python_version: 3.10\nprompts: [{prompt_id: 2024-01-02, content: no, tags: [007]}]"
    )
    prompt = loaded.prompts[0]
    assert (loaded.python_version, prompt.prompt_id, prompt.content, prompt.tags) == (
        "3.10",
        "2024-01-02",
        "no",
        ["007"],
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (AGENT.replace("LANGGRAPH", "ADK"), "agent.type: graphdock serves LangGraph agents only"),
        (AGENT + "integrations: [{provider: SLACK}]", "integrations[0]: graphdock has no chat integrations"),
        (AGENT + "    store: {type: x}", "agent.config.store is not supported"),
        (
            AGENT + "    checkpointer: {type: postgres}",
            "agent.config.checkpointer: the type `postgres` needs",
        ),
        (AGENT + "    checkpointer: {type: postgres, db_url: '${DB}'}", "db_url: DB is not set"),
        (AGENT + "sso: {issuer: 'https://id.example.com'}", "sso: needs"),
        (AGENT + "sso: {issuer: 'https://a', client_id: b}\nsso: {enabled: false}", "`sso` is given twice"),
        (AGENT + "key: 'hunter2\n\tx: [", "is not valid YAML"),
        (AGENT + "x: &x [*x]\nprompts: *x", "recursive"),
        ("server: {api: {port: 1}}", "agent: this key is required"),
    ],
    ids=lambda value: value[-30:],
)
def test_what_cannot_be_honoured_stops_the_start(refusal, text, expected):
    message = refusal(text, name="config.yaml")
    assert expected in message
    assert "config.yaml" in message
    assert "hunter2" not in message
