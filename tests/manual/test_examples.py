"""The examples that belong to no one feature. The others run in the tests of theirs."""

import re
import shlex

import pytest

from graphdock.cli.app import build_app
from graphdock.config.load import load_settings
from tests.support import ROOT
from tests.support.pages import examples

MANUAL = "\n".join(page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
SHELL = "\n".join(re.findall(r"^```sh\n(.*?)^```", MANUAL, re.M | re.S))
COMMANDS = sorted(set(re.findall(r"(?:^| )graphdock ([a-z].*?)\s*(?:#.*)?$", SHELL, re.M)))


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_has_the_flags_and_arguments_that_the_manual_gives_it(line):
    command, arguments = build_app(), shlex.split(line)
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    assert command.make_context("graphdock", arguments).args == []


def test_the_config_file_of_the_configuration_page_loads_with_no_warning(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "aegra.json").write_text(examples("configuration.md", "json")[0])
    settings = load_settings(tmp_path / "aegra.json", environ={})
    assert (list(settings.graphs), settings.warnings) == (["agent", "research"], ())


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_the_sample_test_of_the_development_page_passes(serve, database):
    page = {"PROJECT": ROOT / "tests/retention/project"}
    exec(examples("development.md")[0], page)
    page["test_a_thread_survives_a_crash"](serve, database)
