"""`scripts/demo` serves the example, and the snippet that it prints works as printed."""

import re
import subprocess

from tests.agents.openai_server import calls, openai_server, says
from tests.support import ROOT

EXAMPLE = ROOT / "examples" / "shop"


def paste_the_snippet(serve, env: dict) -> list[str]:
    # With a copy of the config, the database is not the one of a demo that a developer has open.
    demo = serve(EXAMPLE, command=[ROOT / "scripts" / "demo"], config="aegra.json", env=env)
    snippet = re.search(r"^.* <<'END'$(?s:.*?)^END$", demo.log, re.MULTILINE)[0]
    pasted = subprocess.run(["sh", "-c", snippet], capture_output=True, text=True, timeout=60)
    assert pasted.returncode == 0, pasted.stderr
    assert demo.stop() == 0
    return [line.strip() for line in pasted.stdout.splitlines()]


def test_with_no_key_the_demo_answers_from_its_script_as_the_quick_start_shows(serve):
    printed = paste_the_snippet(serve, {})
    assert printed == [
        "Let me look that up. Order 1001 is a teapot for $24. I will ask for approval to refund it.",
        "Approving refund {'order_id': '1001'}",
        "Refunded $24 for order 1001.",
    ]
    assert "\n".join(printed) in (ROOT / "docs" / "quickstart.md").read_text()


def test_with_a_key_the_demo_asks_that_provider(serve):
    def reply(messages):
        return says("All done.") if messages[-1]["role"] == "tool" else calls("refund", order_id="1002")

    with openai_server(reply) as env:
        assert paste_the_snippet(serve, env) == ["", "Approving refund {'order_id': '1002'}", "All done."]
