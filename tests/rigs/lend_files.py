"""lend_files.py SOURCE TARGET USER: shows a directory at TARGET, read-only, as if USER had made it.
Root's files are that user's there, and all others have their subordinate ids."""

import ctypes
import os
import pwd
import struct
import subprocess
import sys
from pathlib import Path

OPEN_TREE, MOVE_MOUNT, MOUNT_SETATTR = 428, 429, 442
AT_FDCWD, AT_EMPTY_PATH, CLONE, FROM_DESCRIPTOR = -100, 0x1000, 1, 4
READ_ONLY, NO_SUID, ID_MAPPED = 1, 2, 0x100000


def call(*arguments):
    result = ctypes.CDLL(None, use_errno=True).syscall(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def user_namespace(user):
    with subprocess.Popen(["unshare", "--user", "sh", "-c", "echo; cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        for kind, own in ("uid", user.pw_uid), ("gid", user.pw_gid):
            first = Path(f"/etc/sub{kind}").read_text().split(f"{user.pw_name}:")[1].split(":")[0]
            Path(f"/proc/{holder.pid}/{kind}_map").write_text(f"0 {own} 1\n1 {first} 65535\n")
        return os.open(f"/proc/{holder.pid}/ns/user", os.O_RDONLY)


source, target, name = sys.argv[1:]
os.makedirs(target, exist_ok=True)
tree = call(OPEN_TREE, AT_FDCWD, source.encode(), CLONE)
owners = user_namespace(pwd.getpwnam(name))
change = struct.pack("4Q", READ_ONLY | NO_SUID | ID_MAPPED, 0, 0, owners)
call(MOUNT_SETATTR, tree, b"", AT_EMPTY_PATH, change, ctypes.c_size_t(len(change)))
call(MOVE_MOUNT, tree, b"", AT_FDCWD, target.encode(), FROM_DESCRIPTOR)
