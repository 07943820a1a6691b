"""The quick start's own project and client, taken from the page, do what it says."""

import re
import subprocess
import sys

from tests.support import ROOT
from tests.threads_protocol.served import run_example


def test_the_project_on_the_page_is_served_and_remembers_its_conversation(serve):
    page = (ROOT / "docs" / "quickstart.md").read_text()
    files = dict(re.findall(r"^`([\w.]+)`:\n\n```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    server = serve(files=files, command="dev")

    def chat() -> str:
        client = files["chat.py"].replace("http://127.0.0.1:2026", server.url)
        return subprocess.check_output([sys.executable, "-c", client], text=True, timeout=60).strip()

    first = chat()
    server.restart()
    assert (first, chat()) == ("Messages so far: 1", "Messages so far: 3")
    assert run_example("streaming.md", server.url) == "Messages so far: 1"
