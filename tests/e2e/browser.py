"""The web console in a real Chromium, by way of Playwright, whose own names the calls have."""

import base64
import json
import shutil

from harness import PATIENCE, skip_unless, wait_until
from platforms import Sdk

PLAIN_HOST = "sandlot.test"  # See tests/sdk/chromium.mjs.
# If a page took it for markup, it would lose its text and break the policy.
MARKUP = '<img src=x onerror="alert(1)">&amp;'


class Remote:
    """An object of Playwright's. Keyword arguments become its last argument, the options."""

    def __init__(self, browser, handle, names=()):
        self._browser, self._handle, self._names = browser, handle, names

    def __getattr__(self, name):
        return Remote(self._browser, self._handle, (*self._names, name))

    def __call__(self, *values, **options):
        __tracebackhide__ = True
        values = [{"handle": v._handle} if isinstance(v, Remote) else v for v in values]
        reply = self._browser.call(target={"handle": self._handle}, names=self._names,
                                   values=values + ([options] if options else []))
        assert "error" not in reply, reply["error"]
        return Remote(self._browser, reply["handle"]) if "handle" in reply else reply.get("value")


class Browser(Sdk):
    script = "browser.mjs"

    def __init__(self):
        skip_unless(shutil.which("chromium"), "the console's tests need chromium")
        super().__init__()


def eventually(read, expected):
    """Fails with the last value that was read."""
    __tracebackhide__ = True
    seen = []
    try:
        wait_until(lambda: seen.append(read()) or seen[-1] == expected, "it is as expected")
    except AssertionError:
        if not seen:
            raise
    assert seen[-1] == expected


class Tab:
    """What a user sees and does. Leaving it fails if the page has erred or broken its policy."""

    def __init__(self, browser, client, host=PLAIN_HOST):
        self.client = client
        self.url = f"http://{host}:{client.port}/"
        self.visit = Remote(browser, 0).visit()
        self.page = self.visit.open(host, PATIENCE * 1000)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        faults = self.visit.report()["faults"]
        self.page.context().close()
        assert not faults, "\n".join(faults)

    def sign_in(self, place=""):
        self.page.goto(f"{self.url}#/{place}")
        self.field("API key").fill(self.client.key)
        self.press("Enter")
        self.role("navigation", "Sections").waitFor()
        return self

    def go(self, place):
        self.page.goto(f"{self.url}#/{place}")

    def role(self, role, name=None, within=None):
        return (within or self.page).getByRole(role, exact=True, **{"name": name} if name else {})

    def card(self, title):
        return self.role("region", title)

    def field(self, label):
        controls = self.page.locator("input, select, textarea, [role=textbox]")
        return getattr(self.page.getByLabel(label, exact=True), "and")(controls)

    def click(self, name, role="button"):
        self.role(role, name).click()

    def answer(self, verb):
        """Presses a button of the open dialog."""
        self.role("button", verb, self.role("dialog")).click()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text):
        self.page.keyboard.insertText(text)

    def write(self, label, text):
        """In place of all that an editor holds."""
        self.field(label).focus()
        self.press("Control+a")
        self.type(text)

    def lines(self, label):
        return self.field(label).locator(".cm-line").allTextContents()

    def see(self, text, within=None):
        (within or self.page).getByText(text).filter(visible=True).first().waitFor()

    def rows(self, table):
        return self.page.evaluate(f"""[...document.querySelectorAll("table")]
            .filter(table => table.ariaLabel == {json.dumps(table)})
            .flatMap(table => [...table.tBodies[0].rows])
            .map(row => [...row.cells].map(cell => cell.textContent))""")

    def facts(self, within=None):
        """The names and values of its description lists."""
        terms = (within or self.page).locator("dt, dd").allTextContents()
        return dict(zip(terms[::2], terms[1::2]))

    def download(self, name):
        name, content = self.visit.download(self.role("button", name))
        return name, base64.b64decode(content)

    def upload(self, button, files):
        self.visit.upload(self.role("button", button), [
            {"name": name, "mimeType": "text/plain", "buffer": content}
            for name, content in files.items()])
