"""A rule for the C++ that neither the compiler nor the linter checks."""

import re

import pytest

from harness import ROOT

TOKEN = re.compile(r"""R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\])*"|(?<!\w)'(?:\\.|[^'\\])+'|//[^\n]*"""
                   r"|\bTRY\(|[][(){},]", re.S)
BEFORE_AN_INITIALIZER = re.compile(r"(\S|[=,(?]\s+|return )\Z")


def late_tries(source):
    """The lines with a TRY that follows another element of an initializer or a capture list."""
    opened = []
    for token in TOKEN.finditer(source):
        text, at = token[0], token.start()
        if text == "TRY(":
            innermost = next((k for k in reversed(opened) if k in ("block", "begun list")), None)
            if innermost == "begun list":
                yield source.count("\n", 0, at) + 1
        if text == "{":
            is_list = BEFORE_AN_INITIALIZER.search(source[max(0, at - 100):at])
            opened.append("list" if is_list else "block")
        elif text in ("[", "(", "TRY("):
            opened.append("list" if text == "[" else "arguments")
        elif text in ("]", ")", "}"):
            opened.pop()
        elif text == "," and opened[-1:] == ["list"]:
            opened[-1] = "begun list"


@pytest.mark.parametrize("source, is_late", [
    ("Pair pair{.a = a, .b = TRY(B())};", True),
    ("Send({a, {F(TRY(B()))}});", True),
    ("return [a, b = TRY(B())] {};", True),
    ("Pair pair = {.a = TRY(A()), .b = b};", False),
    ("F(a, TRY(B()), '{', \"{,\");", False),
    ("Pair pair{a, [&] { std::map<A, B> b = TRY(B()); }};", False)])
def test_a_late_try_is_told_from_others(source, is_late):
    assert bool(list(late_tries(source))) == is_late


def test_no_try_can_leave_an_object_half_made():
    """g++ would not destroy the elements before it, so each failure would leak them."""
    paths = [path for top in ("bench", "guest", "src") for path in (ROOT / top).rglob("*")
             if path.suffix in (".cc", ".h")]
    assert paths and [f"{path.relative_to(ROOT)}:{line}" for path in paths
                      for line in late_tries(path.read_text())] == []
