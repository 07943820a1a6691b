"""The `agui` section."""

from typing import Literal

from graphdock.config.section import Section, key


class Agui(Section):
    on_disconnect: Literal["cancel", "continue"] = key(
        "cancel", "What becomes of a run whose client leaves. A stop button only disconnects."
    )
    interrupt_outcome: bool = key(
        False, "Report interrupts in `RUN_FINISHED` also to clients that send no `protocolVersion`."
    )
