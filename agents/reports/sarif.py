"""Reads SARIF 2.1.0. Only the properties that a finding needs are modelled."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar
from urllib.parse import unquote

from pydantic import AliasPath, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from agents.reports.finding import Finding

T = TypeVar("T")
MAX_BASES = 10  # a longer chain of base URIs is a loop


class Json(BaseModel):
    """An object in a tool's report, where null means the same as absent."""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class _Object(Json):
    model_config = ConfigDict(alias_generator=to_camel)


class _Message(_Object):
    text: str = ""
    markdown: str = ""
    id: str = ""
    arguments: list[str | int | float] = []


class _Rule(_Object):
    id: str = ""
    short_description: _Message = _Message()
    message_strings: dict[str, _Message] = {}


class _Component(_Object):
    name: str = ""
    rules: list[_Rule] = []
    global_message_strings: dict[str, _Message] = {}


class _Uri(_Object):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class _Artifact(_Object):
    location: _Uri = _Uri()
    text: str | None = Field(None, validation_alias=AliasPath("contents", "text"))


class _Region(_Object):
    start_line: int = 0
    char_offset: int = -1


class _Physical(_Object):
    artifact_location: _Uri = _Uri()
    region: _Region = _Region()


class _Location(_Object):
    physical_location: _Physical = _Physical()


class _Suppression(_Object):
    status: str = "accepted"


class _Reference(_Object):
    id: str = ""
    index: int = -1
    component: int = Field(-1, validation_alias=AliasPath("toolComponent", "index"))


class _Result(_Object):
    rule_id: str = ""
    rule_index: int = -1
    rule: _Reference = _Reference()
    kind: str = "fail"
    baseline_state: str = ""
    message: _Message = _Message()
    locations: list[_Location] = []
    suppressions: list[_Suppression] = []

    @property
    def stands(self) -> bool:
        suppressed = any(suppression.status == "accepted" for suppression in self.suppressions)
        return self.kind in ("fail", "open", "review") and self.baseline_state != "absent" and not suppressed


class _Tool(_Object):
    driver: _Component = _Component()
    extensions: list[_Component] = []


class _Invocation(_Object):
    execution_successful: bool = True


class _Run(_Object):
    tool: _Tool = _Tool()
    results: list[_Result] | None = None  # absent when the tool could not start
    artifacts: list[_Artifact] = []
    original_uri_base_ids: dict[str, _Uri] = {}
    invocations: list[_Invocation] = []


class Sarif(_Object):
    runs: list[_Run]

    @property
    def tools(self) -> list[str]:
        return [run.tool.driver.name for run in self.runs]

    @property
    def complete(self) -> bool:
        """Whether the analysis finished, so that an unreported finding is really absent."""
        return bool(self.runs) and all(
            run.results is not None and all(call.execution_successful for call in run.invocations)
            for run in self.runs
        )

    def findings(self) -> Iterator[Finding]:
        for run in self.runs:
            rules = {rule.id: rule for part in (*run.tool.extensions, run.tool.driver) for rule in part.rules}
            yield from (_finding(run, result, rules) for result in run.results or [] if result.stands)


def _finding(run: _Run, result: _Result, rules: dict[str, _Rule]) -> Finding:
    component = _at(run.tool.extensions, result.rule.component) or run.tool.driver
    rule_id = result.rule_id or result.rule.id
    rule = rules.get(rule_id) or _at(component.rules, max(result.rule_index, result.rule.index)) or _Rule()
    place = result.locations[0].physical_location if result.locations else _Physical()
    artifact = _at(run.artifacts, place.artifact_location.index) or _Artifact()
    line = place.region.start_line
    if line < 1 and place.region.char_offset >= 0 and artifact.text is not None:
        line = artifact.text.count("\n", 0, place.region.char_offset) + 1
    return Finding(
        tool=run.tool.driver.name,
        rule=rule_id or rule.id,
        path=_path(place.artifact_location if place.artifact_location.uri else artifact.location, run)
        or None,
        line=line if line > 0 else None,
        message=_text(result.message, rule, component),
    )


def _path(location: _Uri, run: _Run) -> str:
    uri = location.uri
    for _ in range(MAX_BASES):
        base = run.original_uri_base_ids.get(location.uri_base_id)
        if base is None or not uri or re.match(r"/|\w+:", uri):
            break
        uri, location = posixpath.join(base.uri, uri), base
    return uri if uri.lower().startswith("file:") else unquote(uri)  # `tidy` decodes file URIs


def _text(message: _Message, rule: _Rule, component: _Component) -> str:
    stored = rule.message_strings.get(message.id) or component.global_message_strings.get(message.id)
    text = message.text or message.markdown or (stored or rule.short_description).text
    if message.arguments:
        values = {f"{{{n}}}": str(value)[:200] for n, value in enumerate(message.arguments)}
        values |= {"{{": "{", "}}": "}"}
        text = re.sub(r"\{\{|\}\}|\{\d+\}", lambda found: values.get(found[0], found[0]), text[:10_000])
    return re.sub(r"\[([^\[\]]*)\]\(\d+\)", r"\1", text)  # a link to a related location


def _at(items: Sequence[T], index: int) -> T | None:
    return items[index] if 0 <= index < len(items) else None
