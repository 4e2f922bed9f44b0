"""Each door's way of showing a key, the keys that it must refuse, and what to ask of it."""

import contextlib
import functools
import hashlib
import hmac
import http.client
import json
import time
from typing import Callable, NamedTuple

from every_route import (CONTENT, DIFY_CALLS, FASTGPT_CALLS, FUNCTIONS, LONG, NAME, OWNER, UPGRADE,
                         Call, function, function_calls)
from fastgpt_app import HOLDER, preview_port, sign
from harness import KEY, PATIENCE
from workspaces import ROOT_KEY, Workspace


class Door(NamedTuple):
    show: Callable  # Puts a key into a call.
    calls: list
    key: str  # The one that is allowed.
    refused: dict  # By what is wrong with it: a key, and the status that it gets.
    others: list = []  # Valid keys of other projects.


def bytes_of(body):
    text = json.dumps(body) if isinstance(body, (dict, list)) else body or ""
    return text.encode() if isinstance(text, str) else text


def ask(daemon, call):
    port = daemon.port if call.listener == "api" else daemon.previews
    connection = http.client.HTTPConnection(daemon.host, port, timeout=PATIENCE)
    with contextlib.closing(connection):
        connection.request(call.method, call.target, bytes_of(call.body) or None, call.headers)
        with connection.getresponse() as response:
            is_endless = response.status < 300 and call.target.endswith(("/events", "/watch"))
            response.text = "" if is_endless else response.read().decode(errors="replace")
            return response


def in_header(name, prefix=""):
    return lambda call, key: call._replace(headers=call.headers | {name: prefix + key})


def in_target(call, key):
    return call._replace(target=call.target.replace("KEY", key))


as_bearer = in_header("Authorization", "Bearer ")


def signed(call, key, sends_digest=True):
    key_id, _, secret = key.partition(":")
    digest = hashlib.sha256(bytes_of(call.body)).hexdigest()
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    scope = [now[:8], "us-east-1", "iam" if call.target == "/" else "lambda", "aws4_request"]
    request = f"{call.method}\n{call.target}\n\nhost:sandlot\n\nhost\n{digest}"
    text = f"AWS4-HMAC-SHA256\n{now}\n{'/'.join(scope)}\n" \
           f"{hashlib.sha256(request.encode()).hexdigest()}"
    signature = functools.reduce(lambda key, part: hmac.digest(key, part.encode(), "sha256"),
                                 [*scope, text], f"AWS4{secret}".encode())
    return call._replace(headers=call.headers | {
        "Host": "sandlot", "X-Amz-Date": now,
        "Authorization": f"AWS4-HMAC-SHA256 Credential={key_id}/{'/'.join(scope)}, "
                         f"SignedHeaders=host, Signature={signature.hex()}",
    } | ({"X-Amz-Content-Sha256": digest} if sends_digest else {}))


def altered(key):
    middle = len(key) * 3 // 4
    return key[:middle] + "ab"[key[middle] == "a"] + key[middle + 1:]


class Doors:
    """`things` are those of the project OWNER, which the daemon's IDE proxy serves."""

    def __init__(self, daemon, app, things):
        self.daemon, self.app, self.things = daemon, app, things
        daemon.previews = preview_port(daemon)
        self.key, self.stranger = things.owner.key, daemon.project("stranger")
        self.access_key = self.new_access_key(OWNER)
        self.link = self.new_link(path=NAME)
        revoked = daemon.project(OWNER).key
        daemon.cli("key", "revoke", revoked)
        self.wrong_keys = {
            "wrong": altered(self.key), "revoked": revoked, "cut": self.key[:-1],
            "access key": self.access_key.partition(":")[2], "link": self.link,
            "gateway's token": things.gateway["token"]}
        # Those that only read come first, and those that delete what others use come last.
        self.all = [*self.of_links(), *self.of_the_ide(), *self.of_the_operator(),
                    *self.of_functions(), *self.of_projects()]

    def new_access_key(self, project):
        lines = self.daemon.cli("key", "create", "--aws", "--project", project).split()
        return ":".join(line.split("=")[1] for line in lines)

    def new_link(self, **members):
        return self.things.workspace.post("/previews", **members)["url"].split("/")[4]

    def refusing(self, status, *but, **more):
        keys = self.wrong_keys | {"root": ROOT_KEY} | more
        return {why: (key, status) for why, key in keys.items() if why not in but}

    def of_projects(self):
        things = self.things
        for show, calls in [
            (as_bearer, [*FASTGPT_CALLS, *things.mcp(), *things.volumes(), *things.devbox()]),
            (in_header("X-Api-Key"), DIFY_CALLS),
            (in_header("OPEN-SANDBOX-API-KEY"), things.opensandbox("", things.sandboxes[0])),
            (as_bearer, things.opensandbox("/v1", things.sandboxes[1])),
            (as_bearer, [*things.runs(), *things.workspaces()]),
        ]:
            yield Door(show, calls, self.key, self.refusing(401), [self.stranger.key, KEY])

    def of_the_operator(self):
        spare = self.daemon.project(OWNER).key[:11]
        projects = {"own": (self.key, 403), "another's": (self.stranger.key, 403)}
        yield Door(as_bearer, [Call("GET", "/metrics")], KEY, self.refusing(401) | projects)
        yield Door(as_bearer, [
            Call("GET", "/v1/admin/projects"), Call("GET", "/v1/admin/keys"),
            Call("POST", "/v1/admin/keys", {"project": OWNER}),
            Call("DELETE", f"/v1/admin/keys/{spare}"), Call("POST", "/v1/admin/consolidate"),
        ], ROOT_KEY, self.refusing(401, "root") | projects | {"default": (KEY, 403)})

    def of_functions(self):
        revoked, strangers = self.new_access_key(OWNER), self.new_access_key("stranger")
        self.daemon.cli("key", "revoke", revoked.partition(":")[0])
        own_id = self.access_key.partition(":")[0]
        refused = {why: (key, 403) for why, key in {
            "wrong": altered(self.access_key), "revoked": revoked, "root": f"default:{ROOT_KEY}",
            "no secret": own_id, "API key": f"{own_id}:{self.key}",
            "API key as default": f"default:{self.key}",
            "another's secret": f"{own_id}:{strangers.partition(':')[2]}"}.items()}
        for sends_digest in True, False:
            name = f"{NAME}-{sends_digest}"
            creation = signed(Call("POST", FUNCTIONS, function(name, CONTENT)), self.access_key)
            assert ask(self.daemon, creation).status == 201
            yield Door(functools.partial(signed, sends_digest=sends_digest), function_calls(name),
                       self.access_key, refused, [strangers, f"default:{KEY}"])

    def of_links(self):
        """A link or a token names its own workspace, and no key stands in for it."""
        def referred(call, key):
            return call._replace(headers={"Referer": f"http://sandlot/p/{key}/"})

        for members, show, target, status in [
            ({"path": NAME}, in_target, f"/p/KEY/{NAME}", 403),
            ({"port": 8000}, in_target, f"/p/KEY/{NAME}", 403),
            ({"port": 8000}, referred, f"/{NAME}", 404),
        ]:
            link = self.new_link(**members)
            expired = self.new_link(ttl_seconds=0.001, **members)
            yield Door(show, [Call("GET", target, listener="previews")], link, self.refusing(
                status, "link", wrong=altered(link), expired=expired, key=self.key))
        gateway = self.things.gateway
        strangers = self.stranger.ok("POST", "/api/v1/devbox", {"name": "other"})["data"]["gateway"]
        host = {"Host": f"devbox-{gateway['uniqueID']}-8000.invalid"}
        yield Door(as_bearer, [Call("GET", f"/{NAME}", headers=host)], gateway["token"],
                   self.refusing(401, "gateway's token", wrong=altered(gateway["token"]),
                                 key=self.key, anothers=strangers["token"]))

    def of_the_ide(self):
        """FastGPT has the last word, but only on the workspaces of one project."""
        own, foreign = self.things.workspace.id, Workspace(self.stranger).id
        for channel in "fs", "terminal":
            later = {"channel": channel, "exp": time.time() + LONG["timeout_seconds"]}
            forged = sign(HOLDER | later | {"permission": "write"}, secret="x" * 32)
            yield Door(in_target, [
                Call("GET", f"/{channel}?ticket=KEY", headers=UPGRADE, listener=listener)
                for listener in ("api", "previews")
            ], self.app.ticket(own, **later), self.refusing(
                401, wrong=forged, key=self.key, expired=self.app.ticket(own, channel, exp=1),
            ) | {"revoked": (self.app.ticket(None, **later), 403),
                 "another's": (self.app.ticket(foreign, **later), 502)})
        session, revoked, foreign = (self.app.preview(each).rpartition("/")[2]
                                     for each in (own, None, foreign))
        yield Door(in_target, [
            Call("GET", f"/preview/app-0123456789abcdef/KEY/{NAME}", listener="previews")
        ], session, self.refusing(401, key=self.key) | {
            "wrong": (altered(session), 403), "revoked": (revoked, 403),
            "another's": (foreign, 502)})
