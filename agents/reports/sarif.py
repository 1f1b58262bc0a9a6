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


class JsonModel(BaseModel):
    """An object in a tool's report, where null means the same as absent."""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        """Remove null values from a JSON object before validation, so that the defaults apply."""
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class _SarifObject(JsonModel):
    """The base of SARIF's objects, whose JSON keys are in camel case."""

    model_config = ConfigDict(alias_generator=to_camel)


class _SarifMessage(_SarifObject):
    text: str = ""
    markdown: str = ""
    id: str = ""
    arguments: list[str | int | float] = []


class _SarifRule(_SarifObject):
    id: str = ""
    short_description: _SarifMessage = _SarifMessage()
    message_strings: dict[str, _SarifMessage] = {}


class _SarifComponent(_SarifObject):
    name: str = ""
    rules: list[_SarifRule] = []
    global_message_strings: dict[str, _SarifMessage] = {}


class _SarifUri(_SarifObject):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class _SarifArtifact(_SarifObject):
    location: _SarifUri = _SarifUri()
    text: str | None = Field(None, validation_alias=AliasPath("contents", "text"))


class _SarifRegion(_SarifObject):
    start_line: int = 0
    char_offset: int = -1


class _SarifPhysicalLocation(_SarifObject):
    artifact_location: _SarifUri = _SarifUri()
    region: _SarifRegion = _SarifRegion()


class _SarifLocation(_SarifObject):
    physical_location: _SarifPhysicalLocation = _SarifPhysicalLocation()


class _SarifSuppression(_SarifObject):
    status: str = "accepted"


class _SarifReference(_SarifObject):
    id: str = ""
    index: int = -1
    component: int = Field(-1, validation_alias=AliasPath("toolComponent", "index"))


class _SarifResult(_SarifObject):
    rule_id: str = ""
    rule_index: int = -1
    rule: _SarifReference = _SarifReference()
    kind: str = "fail"
    baseline_state: str = ""
    message: _SarifMessage = _SarifMessage()
    locations: list[_SarifLocation] = []
    suppressions: list[_SarifSuppression] = []

    @property
    def is_open(self) -> bool:
        """Whether the result is an open problem: not a pass, not suppressed and not already fixed."""
        suppressed = any(suppression.status == "accepted" for suppression in self.suppressions)
        return self.kind in ("fail", "open", "review") and self.baseline_state != "absent" and not suppressed


class _SarifTool(_SarifObject):
    driver: _SarifComponent = _SarifComponent()
    extensions: list[_SarifComponent] = []


class _SarifInvocation(_SarifObject):
    execution_successful: bool = True


class _SarifRun(_SarifObject):
    tool: _SarifTool = _SarifTool()
    results: list[_SarifResult] | None = None  # absent when the tool could not start
    artifacts: list[_SarifArtifact] = []
    original_uri_base_ids: dict[str, _SarifUri] = {}
    invocations: list[_SarifInvocation] = []


class Sarif(_SarifObject):
    """A SARIF report, with one run for each analyser."""

    runs: list[_SarifRun]

    @property
    def tools(self) -> list[str]:
        """The name of the analyser of each run in the report."""
        return [run.tool.driver.name for run in self.runs]

    @property
    def complete(self) -> bool:
        """Whether the analysis finished, so that an unreported finding is really absent."""
        return bool(self.runs) and all(
            run.results is not None and all(call.execution_successful for call in run.invocations)
            for run in self.runs
        )

    def findings(self) -> Iterator[Finding]:
        """Yield a Finding for each open, unsuppressed result in the report."""
        for run in self.runs:
            rules: dict[str, _SarifRule] = {}
            for component in (*run.tool.extensions, run.tool.driver):
                rules.update((rule.id, rule) for rule in component.rules)
            for result in run.results or []:
                if result.is_open:
                    yield _finding(run, result, rules)


def _finding(run: _SarifRun, result: _SarifResult, rules: dict[str, _SarifRule]) -> Finding:
    """Convert a SARIF result to a Finding, resolving its rule, file, line and message."""
    component = _at(run.tool.extensions, result.rule.component) or run.tool.driver
    rule_id = result.rule_id or result.rule.id
    rule = (
        rules.get(rule_id) or _at(component.rules, max(result.rule_index, result.rule.index)) or _SarifRule()
    )
    place = result.locations[0].physical_location if result.locations else _SarifPhysicalLocation()
    artifact = _at(run.artifacts, place.artifact_location.index) or _SarifArtifact()
    line = place.region.start_line
    if line < 1 and place.region.char_offset >= 0 and artifact.text is not None:
        line = artifact.text.count("\n", 0, place.region.char_offset) + 1
    location = place.artifact_location if place.artifact_location.uri else artifact.location
    return Finding(
        tool=run.tool.driver.name,
        rule=rule_id or rule.id,
        path=_path(location, run) or None,
        line=line if line > 0 else None,
        message=_text(result.message, rule, component),
    )


def _path(location: _SarifUri, run: _SarifRun) -> str:
    """Return the path or file URI of a SARIF location, joined to the run's base URIs."""
    uri = location.uri
    for _ in range(MAX_BASES):
        base = run.original_uri_base_ids.get(location.uri_base_id)
        if base is None or not uri or re.match(r"/|\w+:", uri):
            break
        uri, location = posixpath.join(base.uri, uri), base
    return uri if uri.lower().startswith("file:") else unquote(uri)  # `tidy` decodes file URIs


def _text(message: _SarifMessage, rule: _SarifRule, component: _SarifComponent) -> str:
    """Return a SARIF message's text, or its rule's, with arguments filled in and location links removed."""
    stored = rule.message_strings.get(message.id) or component.global_message_strings.get(message.id)
    text = message.text or message.markdown or (stored or rule.short_description).text
    if message.arguments:
        values = {f"{{{n}}}": str(value)[:200] for n, value in enumerate(message.arguments)}
        values |= {"{{": "{", "}}": "}"}
        text = re.sub(r"\{\{|\}\}|\{\d+\}", lambda found: values.get(found[0], found[0]), text[:10_000])
    return re.sub(r"\[([^\[\]]*)\]\(\d+\)", r"\1", text)  # a link to a related location


def _at(items: Sequence[T], index: int) -> T | None:
    """Return the item at `index`, or None if the index is negative or out of range."""
    return items[index] if 0 <= index < len(items) else None
