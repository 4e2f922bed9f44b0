"""The README and the pages under docs/, as tests read them."""

import re
from typing import NamedTuple

from harness import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


class Block(NamedTuple):
    page: str
    language: str
    text: str


def blocks(*languages):
    return [Block(page.name, *found) for page in PAGES for found in FENCE.findall(page.read_text())
            if found[0] in languages]


def commands(page, start):
    """The page's one block of shell that starts so."""
    (text,) = [b.text for b in blocks("sh") if b.page == page and b.text.startswith(start)]
    return text


def prose(page):
    return FENCE.sub("", page.read_text())


def assert_shown(script, output):
    """A line of a script that starts with `# ` shows output, in which … stands for anything."""
    shown = [line[2:] for line in script.splitlines() if line.startswith("# ")]
    pattern = "(?s:.*)".join("^" + ".*".join(map(re.escape, line.split("…"))) + "$"
                             for line in shown)
    assert re.search(pattern, output, re.M), f"expected {shown} in:\n{output}"


# Any command that fails ends the script, and so does a refusal that curl gets.
STRICTLY = """set -eo pipefail
curl() { command curl --fail-with-body "$@" && echo; }
"""
