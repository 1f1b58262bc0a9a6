"""Checks calls of the GitHub stand-in against GitHub's own description of its API (MIT, from npm)."""

import json
import re
import subprocess
import tarfile
from tempfile import TemporaryDirectory

from jsonschema import Draft4Validator, validators

PACKAGE = "@octokit/openapi@24.0.0"
KEYWORDS = Draft4Validator.VALIDATORS
# GitHub does these, and its description leaves them out: the address to which it redirects a renamed
# repository, and the head of a pull request whose fork was deleted.
UNDESCRIBED = re.compile(r"GET /repositories/\d+: there is no such operation|.*\.head\.repo: None is not .*")


def download(folder):
    file = folder / f"{PACKAGE.rpartition('@')[2]}.json"
    if not file.exists():
        with TemporaryDirectory(dir=folder) as scratch:
            packed = subprocess.check_output(["npm", "pack", "--silent", PACKAGE], cwd=scratch, text=True)
            with tarfile.open(f"{scratch}/{packed.strip()}", "r|gz") as archive:
                member = next(each for each in archive if each.name.endswith("/api.github.com.json"))
                draft = folder / scratch / file.name
                draft.write_bytes(archive.extractfile(member).read())
            draft.replace(file)
    return json.loads(file.read_bytes())


def _or_null(keyword):
    """OpenAPI's `nullable`, which JSON Schema lacks."""

    def check(validator, argument, value, schema):
        if not (value is None and schema.get("nullable")):
            yield from KEYWORDS[keyword](validator, argument, value, schema)

    return check


NULLABLE = {keyword: _or_null(keyword) for keyword in ("type", "enum", "anyOf")}
Request = validators.extend(Draft4Validator, NULLABLE | {"oneOf": NULLABLE["anyOf"]})
# The stand-in's replies hold a subset of GitHub's fields.
Reply = validators.extend(Request, {"required": lambda *_: ()})


class Description:
    def __init__(self, document):
        self.document = document
        # A fixed segment wins over a parameter. A ref, a path or a branch may hold slashes.
        templates = sorted(document["paths"], key=lambda path: (-path.count("/"), path.count("{")))
        self.paths = [(re.compile(_pattern(path)), document["paths"][path]) for path in templates]

    def faults(self, calls):
        """How these calls depart from the description. Errors are left out: it lists only some."""
        rest = (call for call in calls if call.request.path.startswith("/api/v3/") and 0 < call.status < 400)
        found = {f"{call.line}: {fault}" for call in rest for fault in self._faults(call)}
        return sorted(fault for fault in found if not UNDESCRIBED.fullmatch(fault))

    def _faults(self, call):
        method, path = call.line.split(" ")
        found = (each.get(method.lower()) for pattern, each in self.paths if pattern.fullmatch(path))
        if not (operation := next(filter(None, found), None)):
            yield "there is no such operation"
            return
        parameters = {self._follow(each)["name"] for each in operation.get("parameters", ())}
        yield from (f"`{name}` is no parameter" for name in call.request.query.keys() - parameters)
        if call.request.body:
            yield from self._errors(Request, operation.get("requestBody", {}), call.request.json)
        if not (response := operation["responses"].get(str(call.status))):
            yield f"it never answers {call.status}"
        elif not isinstance(call.reply.body, bytes):
            yield from self._errors(Reply, self._follow(response), json.loads(json.dumps(call.reply.body)))

    def _errors(self, validator, message, value):
        schema = message.get("content", {}).get("application/json", {}).get("schema", {"enum": [{}]})
        for error in validator(self.document).descend(value, schema):
            yield f"{error.json_path}: {error.message[-200:]}"
        yield from (f"{place} is no field" for place in self._unknown_fields(value, [schema]))

    def _unknown_fields(self, value, schemas, place="$"):
        """The description allows any other field, but one that it does not name is one that we made up."""
        schemas = [part for schema in schemas for part in self._parts(schema)]
        if isinstance(value, list):
            items = [schema["items"] for schema in schemas if "items" in schema]
            for item in value:
                yield from self._unknown_fields(item, items, f"{place}[]")
        elif isinstance(value, dict) and (known := [s["properties"] for s in schemas if s.get("properties")]):
            for name, inner in value.items():
                if named := [properties[name] for properties in known if name in properties]:
                    yield from self._unknown_fields(inner, named, f"{place}.{name}")
                elif not any(schema.get("additionalProperties") for schema in schemas):
                    yield f"{place}.{name}"

    def _parts(self, schema):
        yield (schema := self._follow(schema))
        for keyword in ("allOf", "anyOf", "oneOf"):
            yield from (part for each in schema.get(keyword, ()) for part in self._parts(each))

    def _follow(self, node):
        if "$ref" not in node:
            return node
        _, _, kind, name = node["$ref"].split("/")
        return self.document["components"][kind][name]


def _pattern(template):
    spanning = re.sub(r"\{(?:ref|path|branch|basehead)\}", ".+", template)
    return re.sub(r"\{[^}]+\}", "[^/]+", spanning)
