"""docs/security.md names real tests and settings, and is right about which tests are repeated."""

import importlib
import json
import re

from harness import ROOT, sandlot

PAGE = (ROOT / "docs/security.md").read_text()
SOURCES = {path.stem: path.read_text() for path in ROOT.glob("tests/e2e/test_*.py")}


def is_repeated(module, name):
    owners = [importlib.import_module(module)]
    owners.append(getattr(owners[0], name))
    marks = [getattr(owner, "pytestmark", []) for owner in owners]
    return any(mark.name == "jail" for some in marks
               for mark in (some if isinstance(some, list) else [some]))


def test_each_test_that_it_names_exists_and_has_a_star_if_it_is_repeated_on_other_hosts():
    named = re.findall(r"`(test_\w+)`(\\\*)?", PAGE)
    assert len(named) > 60
    for name, star in named:
        modules = [module for module, text in SOURCES.items() if f"\ndef {name}(" in text]
        assert len(modules) == 1 and is_repeated(modules[0], name) == bool(star), name
    for file in re.findall(r"`([\w/]+\.(?:py|cc))`", PAGE):
        assert (ROOT / file).exists() or (ROOT / "tests/e2e" / file).exists(), file


def test_each_claim_in_a_table_names_a_test():
    tables = re.findall(r"^\|.*\| Test \|\n.*\n((?:\|.*\n)+)", PAGE, re.M)
    assert len(tables) >= 4
    assert [row for row in "".join(tables).splitlines() if "test" not in row.split("|")[-2]] == []


def test_each_setting_that_it_names_exists():
    settings = json.loads(sandlot("config", "--json").stdout)
    named = set(re.findall(r"`([a-z_]+\.(?!py`)[a-z_]+)[` ]", PAGE))
    assert len(named) > 10 and named - settings.keys() == set()
