"""What a job changes around the code: variables, trusted certificates, allowed modules."""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable

from . import places

TYPE_CHECKING = False  # Importing `typing` would make every sandbox slower to fork.
if TYPE_CHECKING:
    from typing import Any

SYSTEM_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
CERTIFICATES = "/sandbox/code/certificates.pem"

# Takes a module's name and the members asked of it, and may raise ImportError.
ImportCheck = Callable[[str, tuple[str, ...]], None]


def prepare(job: dict[str, Any]) -> None:
    for name, value in job.get("environment", {}).items():
        os.environ[name] = places.here(value) if value == CERTIFICATES else value
    if "network" in job and (extra := job["network"]["certificates"]):
        with open(SYSTEM_CERTIFICATES) as system, open(places.here(CERTIFICATES), "w") as bundle:
            bundle.write(f"{system.read()}\n{extra}")


def import_checks(job: dict[str, Any]) -> list[ImportCheck]:
    """The operator's policy on what the code itself may import. It is no boundary."""
    if "modules" not in job:
        return []
    allowed = {*job["modules"], "__future__"}

    def is_allowed(name: str) -> bool:
        return any(f"{name}.".startswith(f"{package}.") for package in allowed)

    def check(name: str, members: tuple[str, ...]) -> None:
        if not all(map(is_allowed, [f"{name}.{member}" for member in members] or [name])):
            listed = ", ".join(job["modules"])
            raise ImportError(f"the module {name!r} is not allowed here (modules.python: {listed})")

    return [check]


def builtins_checking(checks: list[ImportCheck]) -> dict[str, Any]:
    def checked_import(name: str, *arguments: Any, **options: Any) -> object:
        members = arguments[2] if len(arguments) > 2 else options.get("fromlist")
        # C code that the user's code calls imports with an empty list here, as `strptime` does.
        if members != []:
            for check in checks:
                check(name, tuple(members or ()))
        return builtins.__import__(name, *arguments, **options)

    return vars(builtins) | {"__import__": checked_import}
