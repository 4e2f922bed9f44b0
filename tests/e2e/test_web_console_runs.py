"""The web console's playground, history and flows."""

import json
import os
import subprocess
import sys
from urllib.parse import quote

from browser import MARKUP, Tab, eventually
from harness import PATIENCE, answer, fields, outputs, sleeper, wait_until
from platforms import NODE, FastGpt

BIG = 2**64 + 1


def run(tab):
    """Presses Ctrl+Enter, and gives the status that the new run ends with."""
    details = tab.role("link", "Details")
    before = details.getAttribute("href") if details.count() else None
    tab.press("Control+Enter")
    wait_until(lambda: details.getAttribute("href") != before, "the run is shown")
    return tab.card("Result").locator(".badge:is(.good, .bad)").textContent()


def add_field(tab, noun, number, name, type_name, value=None):
    tab.click(f"Add an {noun}")
    tab.type(name)
    tab.field(f"Type of {noun} {number}").selectOption(type_name)
    if value is not None:
        tab.field(f"Value of input {number}").fill(value)


def problem_of(tab, label):
    described_by = tab.field(label).getAttribute("aria-describedby")
    return described_by and tab.page.locator(f"#{described_by}").textContent()


def test_every_example_runs(tab):
    tab.sign_in()
    tab.field("Code").focus()
    code = tab.lines("Code")
    assert run(tab) == "ok"
    assert tab.lines("Code") == code
    assert tab.facts(tab.card("Result"))["total"] == "82.5"
    assert tab.rows("lines") == [["Spade", "50.0"], ["Bucket", "32.5"]]
    tab.see("Priced 2 orders", tab.role("log"))
    results = {
        "Price orders (JavaScript)": lambda: tab.rows("lines")[0] == ["Spade", "50"],
        "Draw a chart": lambda: tab.role("img", "sales.png").boundingBox()["width"] > 300,
        "Clean a spreadsheet": lambda: len(tab.rows("cleaned.csv")) == 2,
        "Watch the console": lambda: tab.facts()["end"] == "2025-05-28T00:00:00.000Z"}
    assert tab.field("Examples").locator("option").allTextContents()[2:] == list(results)
    for name, is_shown in results.items():
        tab.field("Examples").selectOption(name)
        assert run(tab) == "ok"
        wait_until(is_shown, f"the result of {name} is shown")


def test_failures_are_shown_at_their_line_and_their_field(tab):
    tab.sign_in().write("Code", f"def run(inputs):\n    x = 1\n    raise ValueError('{MARKUP}')")
    assert run(tab) == "exception"
    assert tab.page.locator(".failing-line").textContent() == f"    raise ValueError('{MARKUP}')"
    tab.see(f"ValueError: {MARKUP}", tab.card("Code"))
    tab.see("line 3, in run", tab.card("Result"))
    tab.write("Code", "def run(inputs): return {'total': 'many', 'lines': [], 'more': 1}")
    assert tab.page.locator(".failing-line").count() == 0

    tab.field("Value of input 1").fill("[1,")
    add_field(tab, "input", 2, "orders", "integer", "1.5")
    tab.press("Control+Enter")
    tab.see("Some fields need correcting")
    assert problem_of(tab, "Value of input 1").startswith("this is not JSON")
    assert problem_of(tab, "Name of input 2") == "another field has this name"
    tab.field("Value of input 1").fill("[]")
    tab.field("Name of input 2").fill("n")
    assert run(tab) == "invalid_input"
    assert problem_of(tab, "Value of input 1") is None
    assert "expected an integer" in problem_of(tab, "Value of input 2")

    tab.click("Remove input 2")
    assert run(tab) == "invalid_output"
    assert "expected a number" in problem_of(tab, "Name of output 1")
    assert problem_of(tab, "Name of output 2") is None
    tab.see("more: not declared", tab.card("Result"))

    tab.field("Timeout in seconds").fill("9999")
    tab.click("Run")
    tab.see("timeout_seconds must be above 0", tab.role("alert").first())
    tab.field("Examples").selectOption("Draw a chart")
    tab.answer("Cancel")
    assert "'many'" in tab.lines("Code")[0]


def test_values_and_files_come_back_as_they_are(tab):
    sheet = f"\ufeffname;n\r\n\"a;b\";{BIG}\r\n<b>é;2\r\n".encode()
    drawing = '<svg xmlns="http://www.w3.org/2000/svg" width="77" height="9" onload="alert(1)"/>'
    tab.sign_in().write("Code", (
        "import shutil, sys\ndef run(inputs):\n"
        f"    print('{MARKUP}'); print('</pre>', file=sys.stderr)\n"
        f"    open('{MARKUP}.svg', 'w').write('{drawing}')\n"
        "    shutil.copy(inputs.sheet, 'copy.CSV')\n"
        f"    return {{'next': inputs.n + 1, '{MARKUP}': inputs.orders[0], 'text': '12'}}"))
    tab.field("Value of input 1").fill(f'[{{"9": {BIG}, "1": 1.0, "__proto__": "\\"</b>"}}]')
    add_field(tab, "input", 2, "n", "integer", f" {BIG} ")
    add_field(tab, "input", 3, "sheet", "file")
    tab.upload("Upload a file as input 3", {f"{MARKUP}.csv": sheet})
    tab.see(f"{MARKUP}.csv", tab.card("Input fields"))
    tab.click("Remove output 2")
    tab.click("Remove output 1")
    assert run(tab) == "ok"
    assert tab.facts(tab.card("Result")) == {
        "next": str(BIG + 1), MARKUP: f'{{"9": {BIG}, "1": 1.0, "__proto__": "\\"</b>"}}',
        "text": '"12"'}
    assert tab.role("log").locator("pre").allTextContents() == [f"{MARKUP}\n", "</pre>\n"]
    eventually(lambda: tab.rows("copy.CSV"), [["a;b", str(BIG)], ["<b>é", "2"]])
    picture = tab.role("img", f"{MARKUP}.svg")
    assert picture.getAttribute("src").startswith("data:image/svg+xml")
    eventually(lambda: tab.page.evaluate("document.querySelector('.picture').naturalWidth"), 77)
    assert tab.download("Download copy.CSV") == ("copy.CSV", sheet)


def test_the_console_is_live_and_a_run_can_be_cancelled(tab, client):
    tab.sign_in().write("Code", "import os\ndef run(inputs):\n    for n in 4101, 4102:\n"
                                "        print('at', n)\n        os.system(f'exec sleep {n}')")
    tab.click("Run")
    eventually(tab.role("log").textContent, "at 4101\n")
    tab.click("Details", "link")
    tab.see("Shown once the run has ended")
    client.release(4101)
    eventually(tab.role("log").textContent, "at 4101\nat 4102\n")
    tab.click("Playground", "link")
    tab.click("Cancel the run")
    tab.see("it was cancelled", tab.card("Result"))
    assert tab.role("log").textContent() == "at 4101\nat 4102\n"


def test_copied_requests_run(browser, client):
    text = "it's \"$HOME\" `id` ${x} \\n\\\nREQUEST\n\u2028表😀 '''"
    code = f"# {MARKUP} `${{}}`\ndef run(inputs):\n    return vars(inputs)\n"
    declared = fields(text="string", flag="boolean", n="integer", none="date")
    declared[-1]["default"] = None
    commands = {"curl": ["sh"], "Python": [sys.executable], "JavaScript": [NODE]}
    with Tab(browser, client, "127.0.0.1") as tab:
        tab.page.context().grantPermissions(["clipboard-read", "clipboard-write"])
        tab.sign_in("runs")
        for n, kinds in (BIG, commands), (7, ["JavaScript"]):
            given = {"text": text, "flag": False, "n": n, "none": None}
            tab.go("runs/" + client.python(code, given, input_fields=declared)["id"])
            tab.click("Open in the playground")
            tab.click("Copy as…")
            for kind in kinds:
                tab.click(kind, "tab")
                tab.answer("Copy")
                tab.see("Copied")
                snippet = tab.page.evaluate("navigator.clipboard.readText()")
                assert client.key not in snippet
                printed = subprocess.check_output(
                    commands[kind], input=snippet.encode(), timeout=PATIENCE,
                    env={"PATH": os.environ["PATH"], "SANDLOT_API_KEY": client.key})
                assert outputs(json.loads(printed)) == given
            tab.answer("Close")


def test_the_history_is_filtered_and_paged(tab, client):
    oldest = client.javascript("const main = () => ({})", execution_id="e.1", node_id="only")
    for _ in range(51):
        client.python("def run(): return {}", input_fields=fields(missing="string"))
    door = FastGpt(client).run("js", "function main() { return {} }")
    assert door["success"]

    def column(number):
        return [row[number] for row in tab.rows("Runs")]

    tab.sign_in("runs")
    eventually(lambda: column(1), ["ok"] + ["invalid_input"] * 49)
    tab.click("Next")
    eventually(lambda: column(1), ["invalid_input", "invalid_input", "ok"])
    assert tab.role("button", "Next").isDisabled()
    tab.field("Language").selectOption("javascript")
    eventually(lambda: column(3), ["fastgpt", "only"])
    tab.role("table").getByRole("link").first().click()
    tab.see("It cannot be run again. It came through the fastgpt door")
    tab.page.goBack()
    tab.field("Execution").fill("e.1")
    eventually(lambda: column(3), ["only"])
    assert tab.page.getByTitle(oldest["id"]).count() == 1

    # The browser is nine hours ahead of UTC, and its fields are in its own time.
    started = client.ok("GET", f"/v1/runs/{oldest['id']}")["created_at"]
    tab.field("Since").fill(started[:16])
    tab.field("Until").fill(started[:16])
    tab.see("No run matches")
    tab.field("Until").fill("")
    eventually(lambda: column(3), ["only"])
    tab.click("Clear the filters", "link")
    tab.field("Status").selectOption("error")
    tab.field("Error").selectOption("invalid_input")
    eventually(lambda: column(1), ["invalid_input"] * 50)


def test_a_run_is_shown_whole_and_can_be_run_again(tab, client):
    client.ok("PUT", "/v1/secrets/TOKEN", {"value": "very secret"})
    declared = fields(n="integer", day="date", data="file", note="string")
    declared[-1]["default"] = None
    first = client.python("""
        import os
        def run(inputs):
            print(os.environ["TOKEN"])
            return {"n": inputs.n + inputs.day.year + len(open(inputs.data).read())}
        """, {"n": BIG, "day": "2000-01-02", "data": client.upload("a.txt", b"abc")},
        input_fields=declared, output_fields=fields(n="integer"), secrets=["TOKEN"])
    tab.sign_in(f"runs/{first['id']}")
    eventually(lambda: tab.facts(tab.card("Result")), {"n": str(BIG + 2003)})
    facts = tab.facts()
    assert facts["Secrets"] == "TOKEN" and facts["Time"].endswith("s") and facts["note"] == "null"
    megabytes = first["usage"]["peak_memory_bytes"] / 2**20
    assert abs(float(facts["Peak memory"].removesuffix(" MiB")) - megabytes) <= 0.5
    assert tab.role("log").textContent() == "***\n"
    assert tab.lines("Code")[0] == "import os"
    assert tab.download("Download a.txt") == ("a.txt", b"abc")

    tab.click("Run again")
    tab.role("heading", first["id"]).waitFor(state="detached")
    eventually(lambda: tab.facts(tab.card("Result")), {"n": str(BIG + 2003)})
    assert len(client.ok("GET", "/v1/runs")["runs"]) == 2
    tab.click("Open in the playground")
    assert tab.field("TOKEN").isChecked()
    assert run(tab) == "ok" and tab.facts(tab.card("Result")) == {"n": str(BIG + 2003)}


def test_a_flow_is_drawn_with_each_nodes_state(tab, client):
    def node(name, code, *after, **members):
        sources = [{"name": a, "type": "object", "source": f"code-{a}"} for a in after]
        return {"id": name, "language": "python", "code": code, "input_fields": sources, **members}

    def states():
        return {text.split()[0]: text.split()[1]
                for text in tab.role("list", "Nodes").locator("li").allInnerTexts()}

    plain, execution = "def run(): return {}", "order@7:表"
    connection = client.send({"execution_id": execution, "nodes": [
        node("load", plain), node("slow", sleeper(4103), "load"),
        node("__proto__", "def run():\n    return 1 / 0", "load", retries=1),
        node("send", plain, "slow"), node("both", plain, "load", "slow", "__proto__")]},
        path="/v1/flows")
    wait_until(lambda: client.find("sleep", "4103"), "the flow is under way")
    tab.sign_in(f"flows/{quote(execution)}")
    eventually(lambda: {name: state for name, state in states().items() if name != "both"},
               {"load": "ok", "slow": "running", "__proto__": "error", "send": "waiting"})
    client.release(4103)
    assert answer(connection).json["status"] == "error"
    eventually(states, {"load": "ok", "slow": "ok", "__proto__": "error", "send": "ok",
                        "both": "skipped"})
    assert tab.page.locator(".flow [marker-end]").count() == 6
    load, slow, failed, send, both = (
        tab.role("listitem").nth(n).boundingBox() for n in range(5))
    assert load["x"] < slow["x"] == failed["x"] < send["x"] == both["x"]
    assert abs(slow["y"] - failed["y"]) > slow["height"]

    tab.role("link", "__proto__", tab.card("Flow")).click()
    tab.see("ZeroDivisionError", tab.card("Result"))
    assert tab.page.locator(".failing-line").textContent() == "    return 1 / 0"
    eventually(lambda: [row[3] for row in tab.rows("Attempts")],
               ["__proto__ attempt 2", "__proto__"])
