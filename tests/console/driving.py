"""The console as a person uses it."""

from pathlib import Path
from uuid import uuid4

from playwright.sync_api import expect

PROJECT = Path(__file__).with_name("project")


class Console:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self._errors, self._expected, self.foreign_requests = [], [], []
        page.on("console", lambda message: message.type == "error" and self._errors.append(message.text))
        page.on("pageerror", lambda error: self._errors.append(str(error)))
        page.context.on("request", self._note_if_foreign)
        self.log = page.get_by_role("log")
        self.box = page.get_by_role("textbox", name="Message")
        self.approval = page.get_by_role("region", name="Approval")
        self.dialog = page.get_by_role("dialog")
        self.rows = page.locator("tbody tr")

    def _note_if_foreign(self, request):
        if not request.url.startswith((f"{self.server.url}/", "data:")):
            self.foreign_requests.append(request.url)

    def expect_errors(self, *parts):
        """The browser logs each failed request. This names those that the test causes."""
        self._expected += parts

    @property
    def errors(self):
        return [error for error in self._errors if not any(part in error for part in self._expected)]

    @property
    def thread_id(self):
        self.page.wait_for_url("**/threads/*")
        return self.page.url.partition("?")[0].rpartition("/")[2]

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def go(self, section):
        self.page.get_by_role("navigation", name="Views").get_by_role("link", name=section).click()

    def send(self, text):
        self.box.fill(text)
        self.button("Send").click()

    def shows(self, text):
        """Wait until the log holds `text` and the run is over."""
        expect(self.log).to_contain_text(text)
        expect(self.log).to_have_attribute("aria-busy", "false")

    def chat(self, text):
        self.send(text)
        self.shows(f"You said: {text}")

    def texts(self):
        return self.log.locator("article .parts")

    def node(self, name):
        return self.page.locator(f'[data-node="{name}"]')


class Gate:
    """A point at which the project's graphs wait."""

    def __init__(self, server):
        self.name = f"gate-{uuid4().hex}"
        self.open = (server.folder / self.name).touch


def human(text):
    return {"messages": [{"role": "user", "content": text}]}
