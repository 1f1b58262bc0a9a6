"""A run, against a provider that cuts a reply short or will not take a request."""

import pytest

from tests.support.providers import Anthropic, Says, error

ANSWER = Says([("call", "reply", {"text": "Which page?"})])
LOOK = Says([("thinking", "signed"), ("text", "I look."), ("call", "read_file", {"path": "README.md"})])
WRITE = ("call", "write_file", {"path": "tests/test_a.py", "content": "half"})


@pytest.fixture
def provider():
    with Anthropic() as provider:
        yield provider
    assert not provider.refusals


@pytest.fixture
def make_rig(make_rig, provider):
    return lambda **options: make_rig(model=provider.model, model_base_url=provider.url, **options)


def test_thinking_that_is_not_taken_back_gives_way_to_a_digest(rig, provider):
    provider.lines = [
        LOOK,
        error(400, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        ANSWER,
    ]
    assert rig.work().answer == "Which page?"
    (only,) = provider.bodies[-1]["messages"]
    assert "Your work so far" in str(only)


def test_a_cut_reply_does_not_run_and_is_asked_for_again_shorter(rig, provider):
    provider.lines = [Says([WRITE], "max_tokens"), ANSWER]
    assert rig.work().answer == "Which page?"
    assert not rig.run.changes_at("reproducer-2")
    assert "shorter" in str(provider.bodies[1]["messages"][-1])


@pytest.mark.parametrize(
    ("stop", "cause", "calls"), [("max_tokens", "output limit", 4), ("refusal", "refusal", 1)]
)
def test_a_reply_that_keeps_ending_early_is_named(rig, provider, stop, cause, calls):
    provider.lines = [Says([WRITE], stop)]
    ending = rig.work()
    assert (ending.outcome, cause in ending.cause, rig.run.usage.calls) == ("failed", True, calls)
    provider.lines = [ANSWER]
    assert rig.replay("Go on.").answer == "Which page?"


def test_a_refused_screenshot_is_left_out_from_then_on(make_rig, provider):
    provider.lines = [ANSWER]
    provider.flaws = lambda body: iter(["Could not process image"] if "AAAA" in str(body) else [])
    rig = make_rig(task={"images": ["data:image/png;base64,AAAA"]})
    assert rig.work().answer == "Which page?"
    assert rig.run.notes == [f"The screenshots were not read: {provider.model} refused them."]
    provider.refusals.clear()
    assert rig.replay("The product page.").answer == "Which page?"
    assert not provider.refusals


def test_the_token_limit_counts_what_is_paid_for(make_rig, provider):
    provider.lines = [LOOK, LOOK, ANSWER]
    rig = make_rig(max_tokens=100)
    assert rig.work().answer == "Which page?"
    usage = rig.run.usage_by_agent["reproducer"]
    assert (usage.calls, usage.tokens, usage.cached_tokens) == (3, 315, 270)
