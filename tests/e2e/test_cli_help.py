"""What the command line says of itself: help, the man page, completion and mistakes."""

import functools
import json
import os
import pty
import re
import select
import subprocess

import pytest

from harness import BUILD, PATIENCE, ROOT, environment, sandlot

PATH = f"{BUILD}:{os.environ['PATH']}"


def section(text, title):
    found = re.search(rf"^{title}:\n((?:  .*\n)+)", text, re.M)
    return re.findall(r"^  (\S.*)", found[1], re.M) if found else []


@functools.cache
def helps(*words):
    """Each command's, by its words, found as a reader would find them."""
    done = sandlot(*words, "--help")
    assert (done.returncode, done.stderr) == (0, "")
    found = {words: done.stdout}
    for line in section(done.stdout, "Commands"):
        found |= helps(*words, line.split()[0])
    return found


def test_every_command_has_help_with_examples_that_it_accepts(tmp_path):
    assert len(helps()) > 40
    (tmp_path / "token.txt").touch(), (tmp_path / "new.toml").touch()
    # The settings are read once the arguments have been accepted, and before anything is done.
    stopping = environment(limits_files="stop") | {"PATH": PATH, "HOME": str(tmp_path)}
    for words, text in helps().items():
        assert sandlot("help", *words).stdout == text
        examples = section(text, "Examples")
        assert examples and all(" ".join(["sandlot", *words]) in line for line in examples), words
        assert all(len(line) <= 80 or line.strip() in examples for line in text.splitlines()), words
        for example in examples if not section(text, "Commands") else ():
            done = subprocess.run(example, shell=True, cwd=tmp_path, env=stopping, text=True,
                                  capture_output=True)
            is_about_itself = words[0] in ("help", "manual", "completion")
            assert done.returncode == 0 if is_about_itself else "limits.files" in done.stderr, done


def test_the_man_page_and_the_manual_have_every_command():
    shown = subprocess.run(["man", "--warnings", "-l", "-"], input=sandlot("manual").stdout,
                           env=os.environ | {"MANWIDTH": "200", "LC_ALL": "C.UTF-8"}, text=True,
                           capture_output=True, check=True)
    assert shown.stderr == ""
    page = (ROOT / "docs/cli.md").read_text()
    for words, text in helps().items():
        labels = [line.split("  ")[0] for line in section(text, "Options")]
        for part in re.findall("^Usage: (.*)", text, re.M) + labels + section(text, "Examples"):
            assert part in shown.stdout
        assert len(words) != 1 or f"`sandlot {words[0]}`" in page
    assert "EXIT STATUS" in shown.stdout and len(section(helps()[()], "Exit status")) == 4


def test_version():
    version = re.search(r"sandlot VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    for words in [], ["run"]:
        done = sandlot(*words, "--version")
        assert (done.returncode, done.stdout) == (0, f"sandlot {version}\n")
    assert json.loads(sandlot("--version", "--json").stdout) == {"version": version}


@pytest.mark.parametrize("arguments, said", [
    ("", "Commands:"),
    ("image", "Usage: sandlot image COMMAND"),
    ("wrokspace list", 'no command "wrokspace"; it has serve, run'),
    ("key show", '`sandlot key` has no command "show"; it has create, list, revoke'),
    ("help key show", 'no command "show"'),
    ("run", "FILE is required\nUsage: sandlot run FILE"),
    ("run a.py --inptu n=1", 'no option "--inptu"'),
    ("run a.py b.py", '"b.py" is one argument too many'),
    ("run a.py --timeout nan", '--timeout: "nan" is not a number'),
    ("run a.py --network all", '"all" is not one of none, public'),
    ("project set a --concurrency 10001", "from 0 to 10000"),
    ("project set a --concurrency -1", "not a whole number"),
    ("workspace exec demo/ann ls -l", "put a script in quotes, or -- before a program"),
    ("workspace exec demo/ann", "give either a script"),
    ("workspace exec ann ls", "name one as APP/USER"),
    ("workspace cp nothing demo/ann:", "cannot read nothing: No such file"),
    ("completion csh", "not one of bash, zsh"),
])
def test_a_mistake_exits_with_2_and_says_what_to_do(tmp_path, arguments, said):
    done = sandlot(*arguments.split(), api_key="any", server_data_dir=tmp_path / "data")
    assert (done.returncode, done.stdout) == (2, "") and said in done.stderr, done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("shell, setup", [
    (["bash", "--norc"], "source _sandlot"),
    (["zsh", "-f"], "fpath=($PWD $fpath); autoload compinit; compinit -uD"),
    (["zsh", "-f"], "autoload compinit; compinit -uD; source ./_sandlot"),
], ids=["bash", "zsh", "zsh-sourced"])
def test_tab_completes_in_a_real_shell(tmp_path, shell, setup):
    (tmp_path / "_sandlot").write_text(sandlot("completion", shell[0]).stdout)
    (tmp_path / "step.py").touch()
    typed = {"wor\texe\t--ch\t": "workspace exec --chat",
             "--data-dir key im\tpr\t--al\t": "--data-dir key image prune --all",
             "serve --backend ku\t--as=d\t": "serve --backend kubernetes --as=dify",
             "help sec\tde\t": "help secret delete", "completion z\t": "completion zsh",
             "run st\t": "run step.py"}
    ours, theirs = pty.openpty()
    with subprocess.Popen(["setsid", "--ctty", *shell], stdin=theirs, stdout=theirs, stderr=theirs,
                          cwd=tmp_path, env={"PATH": PATH, "TERM": "xterm", "HOME": str(tmp_path)}):
        try:
            def answer(keys, number):
                """The shell's line editor must be waiting, or the terminal would take the keys."""
                os.write(ours, f"{keys}\n".encode())
                seen = b""
                while not re.search(rb"<%d>" % number, seen):
                    assert select.select([ours], [], [], PATIENCE)[0], seen
                    seen += os.read(ours, 4096)

            answer(f"bindkey -e; {setup}; PS1='<'0'>'", 0)
            for number, keys in enumerate(typed, 1):
                answer(f"sandlot {keys}\x01PS1='<'{number}'>'; echo >>lines ", number)
        finally:
            os.close(ours), os.close(theirs)
    assert (tmp_path / "lines").read_text().splitlines() == [
        f"sandlot {line}" for line in typed.values()]
