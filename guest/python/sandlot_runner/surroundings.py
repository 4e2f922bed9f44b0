"""What a job changes around the code: variables, trusted certificates, allowed modules."""

from __future__ import annotations

import builtins
import os

TYPE_CHECKING = False  # Importing `typing` would make every sandbox slower to fork.
if TYPE_CHECKING:
    from typing import Any

SYSTEM_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
CERTIFICATES = "/sandbox/code/certificates.pem"


def prepare(job: dict[str, Any]) -> None:
    if "environment" in job:
        os.environ.update(job["environment"])
    if "network" in job and (extra := job["network"]["certificates"]):
        with open(SYSTEM_CERTIFICATES) as system, open(CERTIFICATES, "w") as bundle:
            bundle.write(f"{system.read()}\n{extra}")


def builtins_allowing(names: list[str]) -> dict[str, Any]:
    """The operator's policy on what the code itself may import. It is no boundary."""
    allowed = {*names, "__future__"}

    def is_allowed(name: str) -> bool:
        return any(f"{name}.".startswith(f"{package}.") for package in allowed)

    def checked_import(name: str, *arguments: Any, **options: Any) -> object:
        members = arguments[2] if len(arguments) > 2 else options.get("fromlist")
        # C code that the user's code calls imports with an empty list here, as `strptime` does.
        is_statement = members != []
        wanted = [f"{name}.{member}" for member in members or ()] or [name]
        if is_statement and not all(map(is_allowed, wanted)):
            listed = ", ".join(names)
            raise ImportError(f"the module {name!r} is not allowed here (modules.python: {listed})")
        return builtins.__import__(name, *arguments, **options)

    return vars(builtins) | {"__import__": checked_import}
