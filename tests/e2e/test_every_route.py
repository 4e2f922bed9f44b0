"""Every route that the daemon says it has is held to its key and its project."""

import contextlib
import json
import re
import socket
import struct
import subprocess
import types

import pytest

from doors import Doors, altered, as_bearer, ask, in_header, signed
from every_route import (ABSENT, BLIND, DIFY_CALLS, FASTGPT_CALLS, FUNCTIONS, OWNER, REFUSED,
                         Belongings, Call)
from fastgpt_app import FastGptApp, preview_port
from harness import PATIENCE, Daemon, shared_store, wait_until
from workspaces import DISK, ROOT_KEY

# None gives anything of a project. The last only adds a slash, whatever the link.
NEED_NO_KEY = [
    Call("GET", "/health"), Call("GET", "/openapi.json"), Call("GET", "/"),
    Call("GET", "/health", listener="previews"), Call("GET", "/p/any", listener="previews")]
CONSOLES_FILES = re.compile(r"/console/[\w.-]+")


def route_of(routes, call):
    """The first that takes it, as for the daemon."""
    for route in routes:
        pattern = re.escape(route["path"]).replace(r"\{\}", "[^/]+").replace(r"\{\.\.\.\}", ".*")
        if (route["listener"] == call.listener and route["method"] in (call.method, "*")
                and (not route["by_host"] or call.headers.get("Host", "").endswith(".invalid"))
                and re.fullmatch(pattern, call.target.partition("?")[0])):
            return route


def without_its_body(call):
    """The answer must come although the body never does."""
    return call._replace(body=None, headers=call.headers | {"Content-Length": "100000"})


def strangers_turn(call):
    """They first go for the owner's things, and only then make their own of the same names."""
    return (call.for_others != ABSENT, call.method != "GET", call.method != "DELETE",
            call.for_others != BLIND)


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    """Makes every request: first those that must change nothing, and then the owner's."""
    def endpoint(workspace, port):
        return workspace and f"http://sandlot.invalid/sandboxes/{workspace}/proxy/{port}"

    with socket.socket() as in_place_of_aws, FastGptApp(endpoint) as app:
        in_place_of_aws.bind(("127.0.0.1", 0))
        with Daemon(tmp_path_factory.mktemp("routes"), root_key=ROOT_KEY, server_log_level="debug",
                    workspaces_disk=DISK, runs_warm="python", limits_max_timeout_seconds=3600,
                    aws_url=f"http://127.0.0.1:{in_place_of_aws.getsockname()[1]}",
                    agent_proxy_project=OWNER, **app.settings) as daemon:
            things = Belongings(daemon.project(OWNER))
            doors = Doors(daemon, app, things)
            tour = types.SimpleNamespace(daemon=daemon, doors=doors.all, marks=things.marks)

            def survey():
                listing = ask(daemon, signed(Call("GET", FUNCTIONS), doors.access_key))
                return things.survey() | {"functions": listing.text,
                                          "keys": daemon.cli("key", "list")}

            tour.before = survey()
            tour.refused = [(why, call, status, ask(daemon, door.show(call, key)))
                            for door in doors.all for call in door.calls
                            for why, (key, status) in door.refused.items()]
            tour.keyless = [(call, ask(daemon, call)) for door in doors.all for call in door.calls]
            of_strangers = [door.show(call, key) for door in doors.all for key in door.others
                            for call in door.calls]
            tour.strangers = [(call, ask(daemon, call))
                              for call in sorted(of_strangers, key=strangers_turn)]
            tour.after = survey()
            tour.allowed = [(call, ask(daemon, door.show(call, door.key)))
                            for door in doors.all for call in door.calls]
            yield tour


def given_away(tour, call, response):
    """What the answer has of the owner's, other than what the request itself named."""
    return [mark for mark in tour.marks if mark in response.text and mark not in str(call)]


def listening_ports(process):
    held = subprocess.run(["ls", "-l", f"/proc/{process.pid}/fd"], capture_output=True, text=True)
    rows = map(str.split, (process.read("net/tcp") + process.read("net/tcp6")).splitlines())
    return {int(row[1][-4:], 16) for row in rows if row[3] == "0A" and f"[{row[9]}]" in held.stdout}


def test_no_route_and_no_listener_is_left_out(tour):
    routes = tour.daemon.events("route")
    calls = NEED_NO_KEY + [call for door in tour.doors for call in door.calls]
    reached = [route_of(routes, call) for call in calls]
    assert None not in reached and len(routes) > 200
    assert [route for route in routes
            if route not in reached and not CONSOLES_FILES.fullmatch(route["path"])] == []

    ports = {tour.daemon.port, tour.daemon.previews}
    wait_until(lambda: listening_ports(tour.daemon.process) == ports, "it has no other listener")


def test_each_works_with_the_right_key(tour):
    assert [(call, response.status, response.text) for call, response in tour.allowed
            if not (response.status == 400 if call.for_others == REFUSED else response.status < 400)
            or call.for_others == BLIND and not given_away(tour, call, response)] == []


def test_each_refuses_a_missing_key_before_it_takes_a_body(tour):
    for call, response in tour.keyless:
        assert response.status in (401, 403) or (call.listener, response.status) == (
            "previews", 404), call
        assert not given_away(tour, call, response), call
        # Those for FastGPT's tickets and sessions take no body from anyone.
        assert ask(tour.daemon, without_its_body(call)).status in (response.status, 400), call


def test_each_refuses_a_wrong_a_revoked_and_a_misplaced_key(tour):
    assert [(why, call, response.status) for why, call, status, response in tour.refused
            if response.status != status or given_away(tour, call, response)] == []


def test_none_shows_or_changes_anything_of_one_project_for_another(tour):
    expected = {ABSENT: [404], REFUSED: [400]}
    assert [(call, response.status, response.text) for call, response in tour.strangers
            if response.status not in expected.get(call.for_others, range(200, 300))
            or given_away(tour, call, response)] == []
    assert tour.after == tour.before


def test_those_that_need_no_key_give_nothing_away_and_take_no_body(tour):
    files = [Call("GET", route["path"]) for route in tour.daemon.events("route")
             if CONSOLES_FILES.fullmatch(route["path"])]
    for call in NEED_NO_KEY + files:
        response = ask(tour.daemon, call)
        assert response.status in (200, 307) and not given_away(tour, call, response), call
        assert ask(tour.daemon, without_its_body(call)).status == 400, call


@pytest.mark.parametrize("product, variables, show, its_own", [
    ("fastgpt", {"SANDBOX_TOKEN": "its-own-key"}, as_bearer, FASTGPT_CALLS),
    ("fastgpt", {}, as_bearer, FASTGPT_CALLS),
    ("dify", {"API_KEY": "its-own-key"}, in_header("X-Api-Key"), DIFY_CALLS),
], ids=["fastgpt", "fastgpt with no key", "dify"])
def test_another_products_key_opens_its_door_and_no_other(tour, start_daemon, product, variables,
                                                          show, its_own):
    daemon = start_daemon("--as", product, variables=variables, runs_warm="python", api_key=None)
    daemon.previews = preview_port(daemon)
    opened = [call for door in tour.doors for call in door.calls
              if ask(daemon, show(door.show(call, "its-own-key"), "its-own-key")).status
              not in (401, 403, 404)]
    assert opened == its_own
    assert daemon.project("default").ok("GET", "/v1/runs")["runs"]


def test_bodies_whose_signature_is_yet_to_be_checked_hold_256_mib_in_all(start_daemon):
    def status(sends_digest):
        role = Call("POST", "/", "Action=GetRole&RoleName=r")
        return ask(daemon, signed(role, f"default:{daemon.key}", sends_digest)).status

    def hold(size):
        call = signed(Call("POST", FUNCTIONS), "default:wrong", sends_digest=False)
        headers = call.headers | {"Content-Length": str(size + 1)}
        held.callback(daemon.send(bytes(size), path=FUNCTIONS, headers=headers).close)

    daemon = start_daemon(runs_warm="python", workspaces_enabled="false")
    with contextlib.ExitStack() as held:
        for _ in range(3):
            hold(64 << 20)
        assert status(sends_digest=False) == 200
        hold(64 << 20)
        wait_until(lambda: status(sends_digest=False) == 429, "it holds all that it may")
        assert status(sends_digest=True) == 200
    wait_until(lambda: status(sends_digest=False) == 200, "it has room again")


FRAME = struct.Struct("<III")  # A stream, a type and a size.


def first_frame(connection):
    with connection, connection.makefile("rb") as incoming:
        connection.settimeout(PATIENCE)
        return incoming.read(FRAME.unpack(incoming.read(FRAME.size))[2]).decode()


@pytest.mark.servers
def test_every_call_between_replicas_takes_a_ticket_for_that_replica(tmp_path):
    def start(name):
        (tmp_path / name).mkdir()
        return Daemon(tmp_path / name, server_log_level="debug", workspaces_enabled="false",
                      **shared_store(tmp_path))

    def is_taken(daemon, name, **ticket):
        call = json.dumps({"call": name, "arguments": {"project": "default", "id": "a"}} | ticket)
        port = daemon.events("replica_joined")[0]["port"]
        connection = socket.create_connection((daemon.host, port))
        connection.sendall(FRAME.pack(1, 16, len(call)) + call.encode())
        return "does not take the call" not in first_frame(connection)

    with start("a") as one, socket.create_server(("127.0.0.1", 0)) as in_its_place:
        one.query(f"UPDATE replicas SET address = '127.0.0.1 {in_its_place.getsockname()[1]}'")
        with start("b") as two, contextlib.closing(two.send(None, "GET", "/v1/runs")):
            in_its_place.settimeout(PATIENCE)
            ticket = json.loads(first_frame(in_its_place.accept()[0]))["ticket"]
            names = [call["name"] for call in one.events("replica_call")]
            assert len(names) >= 5
            for name in names:
                assert is_taken(one, name, ticket=ticket)
                assert not is_taken(two, name, ticket=ticket) and not is_taken(one, name)
                for wrong in altered(ticket), one.key:
                    assert not is_taken(one, name, ticket=wrong)
