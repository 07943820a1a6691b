"""`init`, and the projects that it writes."""

import json
import tomllib

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphdock.scaffold.files import slug_of
from graphdock.scaffold.origin import source_url
from graphdock.scaffold.project import create_project
from tests.deploy.support import installing_environment, on_terminal, run, uv
from tests.support import ROOT, run_graphdock


def converse(client, *texts):
    thread = client.threads.create()["thread_id"]
    for text in texts:
        values = client.runs.wait(thread, "agent", input={"messages": [{"role": "user", "content": text}]})
    return values["messages"]


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    ("template", "kinds", "answer"),
    [
        ("simple-chatbot", ["human", "ai", "human", "ai"], 'You said "What is 6 * 7?"'),
        ("2", ["human", "ai", "human", "ai", "tool", "ai"], "The answer is 42"),
    ],
)
def test_a_new_project_installs_and_holds_a_conversation_with_no_key(
    tmp_path, serve, template, kinds, answer
):
    assert run_graphdock("init", "My Shop", "-t", template, cwd=tmp_path).returncode == 0
    project = tmp_path / "My Shop"
    run(uv(), "sync", cwd=project, env=installing_environment())
    (project / ".env").write_text((project / ".env.example").read_text())

    server = serve(command=[project / ".venv/bin/graphdock", "serve", "--config", project / "aegra.json"])
    messages = converse(server.client, "Hello", "What is 6 * 7?")

    assert [message["type"] for message in messages] == kinds
    assert messages[-1]["content"].startswith(answer)
    assert "Set OPENAI_API_KEY in .env" in messages[-1]["content"]
    assert " passed" in run(project / ".venv/bin/pytest", "-q", cwd=project)


def test_the_config_fits_the_schema_that_it_names(tmp_path):
    create_project(tmp_path, 'The "Café" \\ bot', tools=False, force=False)

    config = json.loads((tmp_path / "aegra.json").read_text())
    schema = json.loads((tmp_path / config["$schema"]).read_text())

    jsonschema.validate(config, schema)
    assert config["name"] == 'The "Café" \\ bot'
    assert config["graphs"] == {"agent": "./src/the_cafe_bot/graph.py:graph"}
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**config, "graphs": 3}, schema)


def test_a_project_depends_on_the_source_that_graphdock_came_from(tmp_path):
    create_project(tmp_path, "shop", tools=False, force=False)

    project = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]

    assert project["dependencies"][0] == f"graphdock @ {ROOT.as_uri()}"


def test_a_repository_is_pinned_to_its_commit_and_a_lost_folder_is_not_named():
    record = {"url": "https://git.example/g.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}

    assert source_url({**record, "subdirectory": "py"}) == "git+https://git.example/g.git@abc#subdirectory=py"
    assert source_url({"url": (ROOT / "gone").as_uri(), "dir_info": {}}) is None


def test_a_project_gets_a_wheel_when_the_source_is_unknown(tmp_path, monkeypatch):
    monkeypatch.setattr("graphdock.scaffold.project.installed_from", lambda: None)

    create_project(tmp_path, "shop", tools=False, force=False)

    [wheel] = tmp_path.glob("vendor/graphdock-*.whl")
    assert f"graphdock @ {wheel.as_uri()}" in (tmp_path / "pyproject.toml").read_text()


def test_existing_files_are_kept_unless_forced(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    (tmp_path / "langgraph.json").write_text('{"auth": {"path": "./auth.py:auth"}}')

    kept = run_graphdock("init", cwd=tmp_path)

    assert "kept    README.md" in kept.stdout
    assert (tmp_path / "README.md").read_text() == "mine"
    assert not (tmp_path / "aegra.json").exists(), "it would hide the config that has auth"
    create_project(tmp_path, "shop", tools=False, force=True)
    assert (tmp_path / "README.md").read_text().startswith("# shop")


def test_on_a_terminal_it_asks_for_the_path_and_the_template(tmp_path):
    done = on_terminal("init", answers="helper\n3\n2\n", cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    assert "'3' is not a template" in done.stdout + done.stderr
    assert (tmp_path / "helper/src/helper/tools.py").exists()


def test_an_unknown_template_is_refused_before_anything_is_written(tmp_path):
    done = run_graphdock("init", "-t", "rag", cwd=tmp_path)

    assert done.returncode == 2
    assert "react-agent" in done.stdout
    assert not list(tmp_path.iterdir())


@settings(derandomize=True, database=None, deadline=None)
@given(st.text() | st.sampled_from(["json", "class", "langgraph", "2 bots"]))
def test_any_name_gives_a_package_that_hides_no_library(name):
    slug = slug_of(name)

    compile(f"import {slug}", "", "exec")
    assert slug.isascii() and slug == slug.lower().strip("_")
    assert slug not in ("json", "langgraph")
