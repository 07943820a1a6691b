import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from graphdock.config.file import ConfigFile
from graphdock.config.load import load_settings
from graphdock.errors import ConfigError

AUTH = {"auth": {"path": "./auth.py:auth"}}


def test_config_files_are_found_in_order(folder):
    def found(config=None, **env):
        return load_settings(config, environ=env).config_path.name

    for name in ("config.yaml", "langgraph.json", "aegra.json"):
        (folder / name).write_text('{"graphs": {}}')
        assert found() == name
    for name in ("dotenv.json", "shell.json", "flag.json"):
        (folder / name).write_text("{}")
    (folder / ".env").write_text("AEGRA_CONFIG=dotenv.json")
    assert found() == "dotenv.json"
    assert found(AEGRA_CONFIG="shell.json") == "shell.json"
    assert found(Path("flag.json"), AEGRA_CONFIG="shell.json") == "flag.json"
    assert found(folder) == "aegra.json"


def test_a_named_config_that_is_missing_is_not_replaced_by_another(folder):
    (folder / "aegra.json").write_text("{}")
    with pytest.raises(ConfigError, match="AEGRA_CONFIG names prod.json"):
        load_settings(environ={"AEGRA_CONFIG": "prod.json"})
    with pytest.raises(ConfigError, match="--config names prod.json"):
        load_settings(Path("prod.json"), environ={})


def test_only_database_commands_do_without_a_config(folder):
    with pytest.raises(ConfigError, match="no config file.*graphdock init"):
        load_settings(environ={})
    assert load_settings(command="db", environ={}).root == folder


def test_paths_start_from_the_folder_of_the_config(load, folder):
    loaded = load({"dependencies": ["./src", "langchain_openai", "git+https://x/y"]}, name="app/aegra.json")
    assert loaded.dependency_folders == [folder / "app/src"]
    assert loaded.database.sqlite_path == folder / "app/.graphdock/graphdock.db"
    assert loaded.warnings == (
        f"{folder}/app/aegra.json: dependencies: there is no folder {folder}/app/src.",
    )


def test_a_graph_is_a_path_or_an_object(load):
    graphs = load({"graphs": {"Deep Researcher": "a.py:g", "b": {"path": "b:g", "description": "B"}}}).graphs
    assert [(name, g.path, g.description) for name, g in graphs.items()] == [
        ("Deep Researcher", "a.py:g", None),
        ("b", "b:g", "B"),
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"graphs": {\n"a": "b",\n}}', "is not valid JSON"),
        ("", "is empty"),
        ("[]", "must hold an object"),
        (b'{"name": "caf\xe9"}', "is not UTF-8"),
        ("[" * 100_000, "nested too deeply"),
        ('{"auth": {"path": "a:b"}, "auth": {}}', "`auth` is given twice"),
        ({"graphs": ["a.py:g"]}, "graphs: must be an object"),
        ({"graphs": {"a": {"pth": "a.py:g"}}}, "graphs.a.path: this key is required"),
        ({"graphs": {"a": "./graph.ts:graph"}}, "graphs.a: graphdock runs Python graphs only"),
        ({"graphs": {" ": "a:g"}}, "graphs: a graph's id"),
        ({"dependencies": "."}, "dependencies: must be a list"),
        ({"env": ["A"]}, "env: must be"),
        ({"env": {"A=B": "c"}}, "env: 'A=B' cannot be"),
        (
            {"checkpointer": {"durability": "fast"}},
            "durability: must be 'sync', 'async' or 'exit', not 'fast'",
        ),
        (
            {"checkpointer": {"ttl": {"default_ttl": -1}}},
            "checkpointer.ttl.default_ttl: must be greater than 0",
        ),
        ({"http": {"cors": {"allow_origin_regex": "("}}}, "http.cors.allow_origin_regex: not a regular"),
        ({"http": {"disable_store": True, "disableStore": False}}, "http.disable_store is given twice"),
        ({"mcp_servers": [{"name": "a", "transport": "stdio"}]}, "mcp_servers[0]: "),
        ({"checkpointer": {"path": "./saver.py:make"}}, "checkpointer.path is not supported"),
        ({"checkpointer": {"serde": {"pickle_fallback": True}}}, "pickle_fallback is not supported"),
        ({"encryption": {"path": "./e.py:e"}}, "LANGGRAPH_AES_KEY"),
        ({"encryption": "./e.py:e"}, "LANGGRAPH_AES_KEY"),
        ({"priority": {"path": "./p.py:p"}}, "is not supported"),
        ({"ui": {"agent": "./ui.tsx"}}, "ui is not supported"),
        ({"auth": {"pth": "./auth.py:auth"}}, "Did you mean `path`? As it stands the server would be open"),
        ({"auht": {"path": "./auth.py:auth"}}, "Did you mean `auth`? As it stands the server would be open"),
        ({"auth": "./auth.py:auth"}, "auth: must be an object"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_fault_stops_the_start_and_names_the_file_and_the_key(refusal, folder, content, expected):
    message = refusal(content)
    assert message.startswith(str(folder / "aegra.json"))
    assert expected in message


def test_an_unknown_key_warns_with_the_nearest_known_one(load):
    warnings = load({"http": {"cors": {"allow_origin": ["*"]}}, "zzz": 1}).warnings
    assert [warning.split(": ", 1)[1] for warning in warnings] == [
        "unknown key `http.cors.allow_origin` is ignored. Did you mean `allow_origins`?",
        "unknown key `zzz` is ignored.",
    ]


def test_the_image_keys_of_real_projects_draw_no_warning(load):
    keys = {"$schema": "x", "python_version": 3.12, "image_distro": "wolfi", "pip_installer": "uv", "ui": {}}
    loaded = load(keys | {"dockerfile_lines": ["ENV PATH=${PATH}"], "source": {"kind": "uv"}})
    assert loaded.warnings == ()
    assert loaded.dockerfile_lines == ["ENV PATH=${PATH}"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_in_another_case_reads_like_a_clean_one(load, encoding):
    text = '{"Graphs": {"Café": "a:g"},\r\n"HTTP": {"disableStore": true},'
    text += '"checkpointer": {"Durability": "SYNC"}}'
    loaded = load(text.encode(encoding))
    assert (list(loaded.graphs), loaded.http.disable_store, loaded.durability) == (["Café"], True, "sync")
    assert loaded.warnings == ()


def test_handlers_have_the_last_word_only_in_langgraph_json(load):
    assert load(AUTH).auth.scope == "owner"
    assert load(AUTH, name="langgraph.json").auth.scope == "handlers"
    assert load({"auth": AUTH["auth"] | {"scope": "owner"}}, name="langgraph.json").auth.scope == "owner"


def test_only_serve_with_auth_binds_every_address_unasked(load):
    assert load().host == load(AUTH, command="dev").host == "127.0.0.1"
    assert load(AUTH).host == "0.0.0.0"
    assert load(AUTH, {"HOST": "::1"}).server_url == "http://[::1]:2026"
    exposed = load({}, {"HOST": "127.0.0.1"}, host="0.0.0.0")
    assert exposed.host == "0.0.0.0"
    assert "There is no auth" in exposed.warnings[0]


def test_variables_are_filled_in(load, refusal):
    def url(text, **env):
        return load({"mcp_servers": [{"name": "a", "url": text}]}, env).mcp_servers[0].url

    assert url("http://${A}/${B:-mcp}/$${C}", A="${B}") == "http://${B}/mcp/${C}"
    assert "mcp_servers[0].url: A is not set" in refusal({"mcp_servers": [{"name": "a", "url": "${A}"}]})


def names_in(schema):
    return {name for part in (schema, *schema["$defs"].values()) for name in part.get("properties", {})}


NAMES = st.sampled_from(sorted(names_in(ConfigFile.model_json_schema()) | {"agent", "config", "sso", "type"}))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just("${X}"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)
TOP = st.sampled_from([*ConfigFile.model_fields, "agent", "sso", "server", "integrations"])


@settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(TOP, VALUES, min_size=1, max_size=2), st.sampled_from(["aegra.json", "config.yaml"]))
def test_any_document_loads_or_is_refused_with_the_name_of_its_file(load, document, name):
    try:
        assert load(json.dumps(document), name=name).config_path.name == name
    except ConfigError as error:
        assert name in str(error)
