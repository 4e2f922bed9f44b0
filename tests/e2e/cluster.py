"""The rig's Kubernetes, as its administrator sees it."""

import json
import subprocess

from harness import PATIENCE

NODE = "10.244.0.1"


def kubectl(*arguments, given=None):
    return subprocess.check_output(["kubectl", *map(str, arguments)], text=True, timeout=PATIENCE,
                                   input=given and json.dumps(given))


def objects(kind, *arguments):
    return json.loads(kubectl("get", kind, "--output=json", *arguments))["items"]
