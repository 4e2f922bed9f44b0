"""Holds real requests and replies against the daemon's OpenAPI description."""

import contextlib
import copy
import json
import re
from datetime import datetime
from urllib.parse import parse_qsl, unquote, urlsplit

from jsonschema import Draft202012Validator, FormatChecker, validators

from harness import Daemon, answer, events

KEYWORDS = set("""$ref additionalProperties anyOf const contentEncoding default description enum
    format items maxLength maximum minimum oneOf properties required type""".split())
HEADERS_OF_HTTP = {"authorization", "connection", "upgrade", "sec-websocket-key",
                   "sec-websocket-version"}
FORMATS = FormatChecker([])


@FORMATS.checks("date-time", raises=ValueError)
def is_time(value):
    return not isinstance(value, str) or datetime.fromisoformat(value).tzinfo is not None


def subschemas(schema):
    yield schema
    nested = [*schema.get("properties", {}).values(), *schema.get("oneOf", []),
              *schema.get("anyOf", []), schema.get("items"), schema.get("additionalProperties")]
    for each in nested:
        if isinstance(each, dict):
            yield from subschemas(each)


class Description:
    """What is published lets a reply gain members. Here an object has only those that it lists."""

    def __init__(self, published):
        self.published = published
        self.document = copy.deepcopy(published)
        self.operations = {
            operation["operationId"]: operation | {
                "method": method.upper(), "path": path,
                "parameters": [self.resolved(parameter) for owner in (item, operation)
                               for parameter in owner.get("parameters", [])]}
            for path, item in self.document["paths"].items()
            for method, operation in item.items() if method != "parameters"}
        self.schemas = self.document["components"]["schemas"]
        for schema in self.schemas.values():
            for part in subschemas(schema):
                if "properties" in part:
                    part.setdefault("additionalProperties", False)
        self.seen = set()  # Pairs of an operation's id and a status, an event or a parameter.
        self.seen_members = set()

        def properties(validator, described, instance, schema):
            if isinstance(instance, dict) and instance.keys() <= described.keys():
                self.seen_members.update((id(described), name) for name in instance)
            return Draft202012Validator.VALIDATORS["properties"](
                validator, described, instance, schema)

        self.validator = validators.extend(Draft202012Validator, {"properties": properties})

    def resolved(self, part):
        if "$ref" not in part:
            return part
        _, components, section, name = part["$ref"].split("/")
        return self.document[components][section][name]

    def validate(self, value, schema, what):
        whole = schema | {"components": self.document["components"]}
        for error in self.validator(whole, format_checker=FORMATS).iter_errors(value):
            causes = "; ".join(cause.message for cause in error.context or [error])
            raise AssertionError(f"{what}, at {list(error.absolute_path)}: {causes}")

    def unseen_members(self):
        """Those that were never seen, in their own schema or one that defines them alike."""
        members = [(title, name, json.dumps(member),
                    (id(part["properties"]), name) in self.seen_members)
                   for title, schema in self.schemas.items() for part in subschemas(schema)
                   for name, member in part.get("properties", {}).items()]
        seen = {(name, member) for _, name, member, was_seen in members if was_seen}
        return {f"{title}.{name}" for title, name, member, _ in members
                if (name, member) not in seen}

    def find(self, method, target):
        for operation in self.operations.values():
            pattern = operation["path"].replace("{path}", "(?P<path>.+)")
            pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern)
            if operation["method"] == method and (
                    match := re.fullmatch(pattern, urlsplit(target).path)):
                return operation, {name: unquote(text) for name, text in match.groupdict().items()}
        raise AssertionError(f"{method} {target} is not described")

    def check_request(self, method, target, body, headers):
        operation, in_path = self.find(method, target)
        what = f"a request to {operation['operationId']}"
        given = {("path", name): text for name, text in in_path.items()}
        given |= {("query", name): text for name, text in parse_qsl(urlsplit(target).query)}
        given |= {("header", name.replace("_", "-")): text for name, text in headers.items()
                  if name.lower().replace("_", "-") not in HEADERS_OF_HTTP}
        for parameter in operation["parameters"]:
            text = given.pop((parameter["in"], parameter["name"]), None)
            assert text is not None or not parameter["required"], f"{what} lacks {parameter}"
            if text is not None:
                is_text = self.resolved(parameter["schema"])["type"] == "string"
                self.validate(text if is_text else json.loads(text), parameter["schema"], what)
                self.seen.add((operation["operationId"], parameter["name"]))
        assert not given, f"{what} has {given}"
        described = operation.get("requestBody", {"required": False, "content": {}})
        if body is None:
            assert not described["required"], f"{what} needs a body"
        elif isinstance(body, dict):
            self.validate(body, described["content"]["application/json"]["schema"], what)
        else:
            assert "application/octet-stream" in described["content"], what

    def check_head(self, method, target, response):
        """Returns the operation's id, and what is said of the body. The default does not count."""
        operation, _ = self.find(method, target)
        name, status = operation["operationId"], str(response.status)
        assert status in operation["responses"], f"{name} gave {status}: {vars(response)}"
        described = self.resolved(operation["responses"][status])
        for header, rule in described.get("headers", {}).items():
            if (text := response.getheader(header)) is not None or rule.get("required"):
                is_number = rule["schema"].get("type") == "integer"
                self.validate(int(text) if is_number else text, rule["schema"], header)
        self.seen.add((name, response.status))
        media_type = response.getheader("Content-Type", "").split(";")[0]
        assert media_type in described.get("content", [""]), f"{name} gave {media_type}"
        return name, described.get("content", {}).get(media_type)

    def check_reply(self, method, target, response):
        name, content = self.check_head(method, target, response)
        if response.getheader("Content-Type") == "application/json":
            self.validate(response.json, content["schema"], f"{name}'s {response.status}")

    def checked_events(self, method, target, response):
        name, content = self.check_head(method, target, response)
        for event, data in events(response):
            self.validate(data, content["x-events"][event], f"{name}'s event {event}")
            self.seen.add((name, event))
            yield event, data


class DescribedDaemon(Daemon):
    """Checks every reply, and every request that was not refused."""

    def __init__(self, *arguments, description=None, **settings):
        super().__init__(*arguments, **settings)
        response = self.request(None, "GET", "/openapi.json", headers={})
        assert response.status == 200, response.text
        self.description = description or Description(response.json)

    def call(self, method, path, body=None, **headers):
        response = super().call(method, path, body, **headers)
        if response.status < 400:
            self.description.check_request(method, path, body, headers)
        self.description.check_reply(method, path, response)
        return response

    @contextlib.contextmanager
    def stream(self, path, body=None, key=None):
        method = "POST" if body else "GET"
        self.description.check_request(method, path, body, {})
        connection = self.send(body, method, path, {"Authorization": f"Bearer {key or self.key}"})
        with contextlib.closing(connection), connection.getresponse() as response:
            assert response.status == 200, response.read()
            yield self.description.checked_events(method, path, response)

    def without_key(self, method, path):
        response = answer(self.send(None, method, path, headers={}))
        self.description.check_reply(method, path, response)
        return response
