"""Finds out which optional features of a request a server takes, by leaving them out when it refuses.

No table can say this for every server, and a refusal need not name its cause.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

from agents.model.errors import RequestRejected, ThinkingRejected
from agents.model.replies import NoStream

T = TypeVar("T")


class Feature(NamedTuple):
    """An optional part of a request: a field of earlier replies, a parameter, or a reasoning effort."""

    kind: Literal["field", "parameter", "effort"]
    name: str

    def is_named_in(self, error: Exception) -> bool:
        """Whether the error's message mentions this feature."""
        words = "effort|think" if self.kind == "effort" else rf"\b{re.escape(self.name)}"
        return bool(re.search(words, str(error)))


STREAM = Feature("parameter", "stream")
CACHE_MARKS = Feature("parameter", "cache")
LENIENT_TOOLS = Feature("parameter", "strict")


@dataclass
class FeatureSupport:
    """What one model's server has shown that it accepts, and that it refuses."""

    accepted: set[Feature] = field(default_factory=set)
    refused: set[Feature] = field(default_factory=set)

    def negotiate(self, wanted: list[Feature], send: Callable[[list[Feature]], T]) -> T:
        """Call `send` with the wanted features, dropping one after each rejection, and return its result.

        The features that worked, and the last one dropped, are remembered for later requests. Efforts are
        alternatives, of which the first is used. Raises RequestRejected if no feature is left to blame.
        """
        features = [feature for feature in wanted if feature not in self.refused]
        left_out: Feature | None = None
        errors: list[RequestRejected] = []
        while True:
            used = _with_one_effort(features)
            try:
                response = send(used)
            except NoStream:
                left_out = STREAM
            except RequestRejected as error:
                errors.append(error)
                left_out = self._suspect(used, error)
                if left_out is None:
                    # With a server that has answered before, later errors may be due to what was left out.
                    raise (errors[0] if self.accepted else error) from error.__cause__
            else:
                self.accepted.update(used)
                self.refused.update([left_out] if left_out else [])
                return response
            features.remove(left_out)

    def _suspect(self, used: list[Feature], error: RequestRejected) -> Feature | None:
        """Choose the feature to drop after a rejection, or None if dropping one would not help.

        Only features that the server has never accepted qualify, and one that the error names is preferred.
        """
        suspects = [feature for feature in used if feature not in self.accepted]
        named = [feature for feature in suspects if feature.is_named_in(error)]
        if isinstance(error, ThinkingRejected) and any(feature.kind == "field" for feature in used):
            # Unless it names a field, this is about one conversation's thinking, and not about the server.
            return next((feature for feature in named if feature.kind == "field"), None)
        return next(iter(named + suspects), None)


def effort_in(features: list[Feature]) -> str | None:
    """Return the first reasoning effort among the features, or None."""
    return next((feature.name for feature in features if feature.kind == "effort"), None)


def _with_one_effort(features: list[Feature]) -> list[Feature]:
    """Return the features with only the first reasoning effort, dropping the fallbacks."""
    effort = effort_in(features)
    return [feature for feature in features if feature.kind != "effort" or feature.name == effort]
