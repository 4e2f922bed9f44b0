"""The README's quick start from a fresh clone, and the package that the clone makes."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from archives import oci, tar
from harness import PATIENCE, ROOT, environment, sandlot, skip_unless, wait_until
from manual import STRICTLY, assert_shown, blocks, commands
from rigs import RIGS

pytestmark = pytest.mark.long

START, PACKAGE, *USES = [block.text for block in blocks("sh") if block.page == "README.md"]
BUILD_PACKAGE, INSTALL_PACKAGE = PACKAGE.splitlines()
QUICK_START = "".join(USES)

# The clone takes the checkout's place, which hides that and lets ccache find its work. It gets a
# /var/lib of its own, for the data directory.
IN_PLACE_OF_THE_CHECKOUT = f"""
mkdir -p "$0/lib/dpkg" "$0/lib/apt"
mount --bind /var/lib/dpkg "$0/lib/dpkg"; mount --bind /var/lib/apt "$0/lib/apt"
mount --rbind "$0/lib" /var/lib; mount --bind "$0/clone" '{ROOT}'
cd '{ROOT}'; PATH=$PWD/build:$PATH
"""


def in_clone(folder, script, *namespaces):
    done = subprocess.run(["unshare", "--mount", *namespaces, "bash", "-c",
                           STRICTLY + IN_PLACE_OF_THE_CHECKOUT + script, folder],
                          env=environment(), stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, timeout=1500)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def cloned(tmp_path_factory):
    """Of what would be committed now. The package has been built in it."""
    skip_unless(os.geteuid() == 0, "the README's commands need root")
    folder = tmp_path_factory.mktemp("cloned")
    subprocess.run(["bash", "-ec", """
        git init -q --bare origin.git
        snapshot=(git --git-dir=origin.git --work-tree="$0" -c user.name=test -c user.email=)
        "${snapshot[@]}" add --all; "${snapshot[@]}" commit -qm Snapshot
        git clone -q "file://$PWD/origin.git" clone""", ROOT], cwd=folder, check=True)
    in_clone(folder, BUILD_PACKAGE)
    yield folder
    shutil.rmtree(folder)


def test_the_quick_start_from_a_clone(cloned):
    output = in_clone(cloned, f"""
        ip link set lo up
        {START.strip()} >"$0/greeting" &
        trap "kill $!; wait" EXIT
        until grep -q "^}}'" "$0/greeting"; do kill -0 $!; sleep 0.1; done
        eval "$(sed -n '/^curl/,$p' "$0/greeting")"
{QUICK_START}
        git status --short >"$0/changes"
        """, "--net")
    assert_shown('# …"Hello, world"…\n' + QUICK_START, output)
    assert (cloned / "clone/out/chart/revenue.png").read_bytes().startswith(b"\x89PNG")
    assert (cloned / "changes").read_text() == ""


def test_cmake_install(cloned, tmp_path):
    in_clone(cloned, f"export DESTDIR='{tmp_path}'\n" + commands("deployment.md", "cmake"))
    prefix = tmp_path / "usr/local"
    files = {str(path.relative_to(prefix)) for path in tmp_path.rglob("*") if path.is_file()}
    assert {name for name in files if not name.startswith("share/doc/sandlot/")} == {
        "bin/sandlot", "lib/systemd/system/sandlot.service", "share/man/man1/sandlot.1.gz",
        "share/bash-completion/completions/sandlot", "share/zsh/site-functions/_sandlot"}
    unit = (prefix / "lib/systemd/system/sandlot.service").read_text()
    assert "ExecStart=/usr/local/bin/sandlot serve" in unit
    assert subprocess.check_output([prefix / "bin/sandlot", "--version"]).startswith(b"sandlot ")


class Debian:
    """A shell on a clean system, in a directory that has the package in build/."""

    def __init__(self, root, stack):
        self.root = root
        self.shell = stack.enter_context(subprocess.Popen(
            [RIGS / "with-debian", root, "bash", "-c", """cd /root
                while IFS= read -rd '' script; do
                  timeout "$0" bash -c "$script" </dev/null >output 2>&1; echo $?
                done""", str(PATIENCE)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))

    def sh(self, script):
        print(STRICTLY + script, end="\0", file=self.shell.stdin, flush=True)
        status = self.shell.stdout.readline()
        assert status, "the rig has ended"
        output = (self.root / "root/output").read_text()
        assert status == "0\n", output + self.sh("journalctl -n 30 || true")
        return output


@pytest.fixture(scope="module")
def debian(cloned):
    """With the package installed. It has the guest image already, as hard links."""
    skip_unless(Path("/sys/fs/cgroup/memory/tasks").exists(), "the rig needs cgroup v1")
    (package,) = cloned.glob("clone/build/*.deb")
    image = Path(sandlot("image", "build").stdout.strip())
    with tempfile.TemporaryDirectory(dir=image.parents[1]) as folder, \
            contextlib.ExitStack() as stack:
        root = Path(folder, "root")
        subprocess.run([RIGS / "make-debian", root, package, "curl"], check=True)
        for place in "var/cache/sandlot/images", "root/build":
            (root / place).mkdir(parents=True)
        subprocess.run(["cp", "-al", image, f"{image}.about", root / "var/cache/sandlot/images"],
                       check=True)
        shutil.copy(package, root / "root/build")
        system = Debian(root, stack)
        # Loading pandas would be most of each restart.
        system.sh("systemctl set-environment SANDLOT_RUNS_WARM=python")
        assert "Sandlot is serving" in system.sh(INSTALL_PACKAGE)
        system.sh("apt-get install curl; cp -r /usr/share/doc/sandlot/examples .")
        yield system


def test_the_quick_start_on_a_clean_system(debian):
    assert_shown(QUICK_START, debian.sh(QUICK_START))
    assert debian.sh("systemctl is-enabled sandlot; dpkg --verify sandlot") == "enabled\n"
    assert debian.sh("systemd-analyze verify --man=no sandlot.service") == ""
    listed = debian.sh("dpkg --listfiles sandlot").split()
    assert {"/usr/share/man/man1/sandlot.1.gz", "/usr/share/zsh/vendor-completions/_sandlot",
            "/usr/share/doc/sandlot/docs/deployment.md"} <= set(listed)
    assert debian.sh(f"find {' '.join(listed)} -maxdepth 0 ! -type l ! -perm 755 ! -perm 644") == \
        "/etc/sandlot/sandlot.toml\n"
    assert debian.sh("ls -d /sys/fs/cgroup/memory/system.slice/sandlot.service/sandlot-*/runs")


def test_another_user_needs_a_key_and_has_settings_of_their_own(debian):
    as_nobody = "setpriv --reuid nobody --regid nogroup --clear-groups"
    assert "use sudo" in debian.sh(f"! {as_nobody} sandlot workspace list")
    assert debian.sh(f"{as_nobody} find /etc/sandlot /var/lib/sandlot -type f -readable -size +0 "
                     "2>/dev/null || true") == ""
    assert "STATE" in debian.sh(
        f"SANDLOT_API_KEY=$(cat /var/lib/sandlot/api-key) {as_nobody} sandlot workspace list")
    shown = debian.sh(f"""export HOME=/srv; mkdir -p ~/.config/sandlot
        echo 'limits.files = 7' >~/.config/sandlot/sandlot.toml; {as_nobody} sandlot config""")
    assert "limits.files = 7\n" in shown and "7264" not in shown


def test_systemd_starts_it_again_after_a_crash(debian):
    debian.sh("systemctl kill --kill-whom=main --signal=KILL sandlot")
    wait_until(lambda: debian.sh("sleep 1; systemctl show -P NRestarts -P SubState sandlot")
               == "1\nrunning\n", "it serves again")
    assert debian.sh("sandlot workspace exec demo/crash 'echo back'") == "back\n"


API = """api() { curl -s "127.0.0.1:7300/v1/$1" -H "Authorization: Bearer $(<key)" "${@:2}"; }
"""
LOOK = API + r"""
    for user in on-image in-directory archived; do
      sandlot workspace exec old/$user 'stat -c "%n %u %a" note; cat note
        ls /etc/issue /opt/x /etc/apt 2>&1 || true'
    done
    api "files/$(<file)"
    api runs -d '{"language": "javascript", "secrets": ["TOKEN"],
      "code": "const main = () => ({token: process.env.TOKEN})"}' | grep -o '"outputs[^}]*'
"""


def test_backup_restore_upgrade_and_removal(debian):
    change = """'echo mine >note; chown 7 note; chmod 640 note; rm /etc/issue; touch /opt/x
        rm -r /etc/apt; mkdir /etc/apt; touch /etc/apt/new'"""
    debian.sh(API + f"""
        sandlot workspace exec old/on-image {change}
        sed -i s/7263/7300/ /etc/sandlot/sandlot.toml
        printf '[workspaces]\\ndisk = "directory"\\n' >>/etc/sandlot/sandlot.toml
        {commands("deployment.md", "sandlot config")}
        for user in in-directory archived; do sandlot workspace exec old/$user {change}; done
        sandlot key create --project shop >key
        echo hush | sandlot secret set TOKEN --project shop
        api 'files?name=a' -d kept | grep -o 'file_[0-9a-f]*' | sed -n 1p >file
        sandlot workspace archive old/archived""")
    debian.sh(commands("backup.md", "sandlot backup"))
    before = debian.sh(LOOK)
    assert before.count("note 7 640\nmine\n") == 3 and before.count("'/etc/issue': No such") == 2
    assert before.count("/etc/apt:\nnew\n") == 2
    assert before.endswith('kept\n"outputs":{"token":"hush"\n')
    assert debian.sh("stat -c %a /var/backups/sandlot.backup") == "600\n"

    debian.sh("""sandlot workspace rm old/on-image old/in-directory old/archived
        sandlot key revoke "$(<key)"; echo nonsense >/etc/sandlot/sandlot.toml""")
    debian.sh(commands("backup.md", "cp -a"))
    assert debian.sh(LOOK) == before

    first = debian.sh("systemctl show -P MainPID sandlot")
    debian.sh(commands("backup.md", "apt install"))
    assert debian.sh("systemctl show -P MainPID sandlot") != first and debian.sh(LOOK) == before

    (debian.root / "root/mine.tar").write_bytes(oci(tar(("a", b""))))
    imported = Path(debian.sh("sandlot image import mine.tar 2>/dev/null").strip()).name
    debian.sh("""apt-get remove sandlot; ! systemctl is-active sandlot || exit 1
        grep 7300 /etc/sandlot/sandlot.toml; test ! -e /usr/bin/sandlot""")
    data = debian.sh("find /var/lib/sandlot | sort")
    said = debian.sh("apt-get purge sandlot; test ! -e /etc/sandlot")
    assert re.findall(r"Kept (\S+),", said) == ["/var/cache/sandlot/images", "/var/lib/sandlot"]
    assert debian.sh("find /var/lib/sandlot | sort") == data and "sandlot.db" in data
    assert sorted(debian.sh("ls /var/cache/sandlot/images").split()) == [
        imported, f"{imported}.about", "name-mine"]
    assert debian.sh("find /etc/systemd -name 'sandlot*'") == ""
