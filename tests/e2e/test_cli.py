import json
import re
import subprocess

import pytest

from harness import PATIENCE, ROOT, SANDLOT, sandlot
from workspaces import HAS_LOOP_DEVICES


def test_run_prints_outputs_alone_on_stdout(tmp_path):
    source = tmp_path / "my step.PY"
    source.write_text("\ufeffdef run(inputs):\r\n  print('note')\r\n  return vars(inputs)\r\n")
    done = sandlot("run", "--input", "n=42", source, "--input", "text=a=b 好",
                   "--input", 'zip="007"', "--input", "rows=[1, 2]", "--input", "empty=")
    assert (done.returncode, done.stderr) == (0, "note\n")
    assert json.loads(done.stdout) == {
        "n": 42, "text": "a=b 好", "zip": "007", "rows": [1, 2], "empty": ""}


def test_run_reports_a_failure_at_its_line(tmp_path):
    source = tmp_path / "step.js"
    source.write_text("async function main(n) {\n  throw new RangeError(`${n} is too many`);\n}\n")
    done = sandlot("run", source, "--input", "n=3")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith(f"{source}:2: exception: RangeError: 3 is too many\n")


@pytest.mark.parametrize("name, content, arguments, cause", [
    ("a.py", None, [], "No such file"),
    ("a.txt", b"", [], "--language"),
    ("a.py", "x = 1".encode("utf-16"), [], "not UTF-8"),
    ("a.py", b"", ["--input", "n"], "NAME=VALUE"),
    ("a.py", b"", ["--timeout", "999"], "limits.max_timeout_seconds"),
])
def test_run_refuses_what_it_cannot_use(tmp_path, name, content, arguments, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    done = sandlot("run", tmp_path / name, *arguments)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.jail
def test_doctor_finds_every_layer_and_names_the_way_without_loop_devices(tmp_path):
    done = sandlot("doctor", "--data-dir", tmp_path)
    layers = "kernel user cgroups seccomp image python javascript".split()
    assert [line.split()[:2] for line in done.stdout.splitlines()[:7]] == [
        ["ok", name] for name in layers], done.stdout
    assert done.stdout.count("forked") == 2
    assert ("ok       workspaces" if HAS_LOOP_DEVICES else 'disk = "directory"') in done.stdout
    assert done.returncode == (not HAS_LOOP_DEVICES) and list(tmp_path.iterdir()) == []


def test_doctor_gives_the_fix(tmp_path):
    done = sandlot("doctor", image_directory=tmp_path)
    assert done.returncode == 1
    assert re.search("MISSING +image.*\n.*sandlot image build", done.stdout)


def test_the_environment_overrides_the_file(start_daemon, tmp_path):
    config = tmp_path / "sandlot.toml"
    config.write_text("[runs]\nconcurrency = 3\ntotal_memory_mib = 999\n")
    listening = start_daemon("--config", config, runs_concurrency=5).events("listening")[0]
    assert (listening["concurrency"], listening["total_memory_mib"]) == (5, 999)


def test_a_wrong_setting_stops_start_up(tmp_path):
    config = tmp_path / "sandlot.toml"
    config.write_text("[limits]\nmemory_mb = 64\n")
    serve = ["serve", "--data-dir", tmp_path, "--listen"]
    for done, cause in [
        (sandlot(*serve, "127.0.0.1:0", config=config), "line 2: limits.memory_mb is not"),
        (sandlot(*serve, "127.0.0.1:0", limits_memory_mib="lots"), "SANDLOT_LIMITS_MEMORY_MIB"),
        (sandlot(*serve, "8080"), "HOST:PORT"),
    ]:
        assert done.returncode == 2 and cause in done.stderr


def test_the_benchmark_runs_and_checks_its_replies():
    image = sandlot("image", "build").stdout.strip()
    report = "".join(
        subprocess.check_output(
            [ROOT / "build/benchmark", "--sandlot", SANDLOT, "--image", image, "--part", part,
             "--seconds", "0.2", "--scale", "0.005", "--clients", "1"], text=True, timeout=PATIENCE)
        for part in "runs overload doors sandboxes storage workspaces archives".split())
    contenders = "Sandlot|plain spawn|bubblewrap|runc|the floor"
    assert len(re.findall(rf"^\| [^|]* \| ({contenders}) \|", report, re.M)) == 15
    assert len(re.findall(r"^\| (FastGPT|Dify), ", report, re.M)) == 11
    assert "History costs" in report and report.count("x its peak of ") == 3
    # At this size, a difference of two times can be less than nothing.
    assert len(re.findall(r"\| \S+x \|$", report, re.M)) == 23
