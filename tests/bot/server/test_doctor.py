"""`remend doctor` against the real store and sandbox, the stand-in and the scripted model."""

import pytest

from bot.cli import main
from bot.demo.model import ScriptedFailure, call, says
from tests.support.redis import RedisServer
from tests.support.serving import server_for
from tests.support.waiting import eventually

KEY = "the-key-of-the-model"


@pytest.fixture
def github(github):
    github.webhooks.url = "https://remend.example/webhook"
    return github


@pytest.fixture
def doctor(github, model, tmp_path, monkeypatch, capsys):
    """Returns the exit status, and what was said of each part, its mend included."""
    model.script("other", says("", call("reply", text="ready")))

    def doctor(**changes):
        usual = {"data_dir": tmp_path, "model": "openai/scripted", "model_base_url": model.url}
        settings = usual | {"model_api_key": KEY} | changes
        variables = {f"REMEND_{name.upper()}": str(value) for name, value in settings.items()}
        with monkeypatch.context() as patch:
            for name, value in (github.environment() | variables).items():
                patch.setenv(name, value)
            status = main(["doctor"])
        parts = {}
        for line in capsys.readouterr().out.replace("\n" + " " * 18, "").splitlines():
            level, part, text = line.split(maxsplit=2)
            parts[part] = f"{parts.get(part, '')}{level} {text}\n"
        return status, parts

    return doctor


def test_a_sound_set_up_passes_every_check(doctor, github, tmp_path):
    with server_for(github, tmp_path):
        github.webhooks.send("ping", {})
        github.webhooks.settle()
    status, parts = doctor()
    assert list(parts) == ["store", "git", "sandbox", "model", "app", "permissions", "installed", "webhook"]
    assert {text.split()[0] for text in parts.values()} == {"ok"}, parts
    assert status == 0


def test_with_nothing_set_up_each_part_says_what_to_do(doctor, tmp_path):
    unset = dict.fromkeys(["model", "app_id", "private_key_file", "webhook_secret"], "")
    status, parts = doctor(**unset, redis_url=f"unix://{tmp_path}/socket", no_sandbox=True)
    assert status == 1
    assert "Start Redis" in parts["store"]
    assert parts["sandbox"].startswith("warn")
    assert "set REMEND_MODEL" in parts["model"]
    assert "remend serve" in parts["app"]


def test_missing_programs_are_named(doctor, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    _, parts = doctor()
    assert parts["git"].startswith("fail")
    assert parts["sandbox"].startswith("fail") and "bubblewrap" in parts["sandbox"]


def test_an_old_git_fails_and_no_server_starts_with_it(doctor, monkeypatch, tmp_path, capsys):
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.34.1\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    refusal = "git 2.34.1 is too old: install 2.38 or later\n"
    assert doctor()[1]["git"] == f"fail {refusal}"
    assert (main(["serve"]), capsys.readouterr().err) == (2, f"remend: {refusal}")


def test_a_model_that_cannot_be_used_fails(doctor, model):
    model.script("other", says("ready"), ScriptedFailure(401, f"Incorrect API key provided: {KEY}"))
    assert "made no tool call" in doctor()[1]["model"]
    refused = doctor()[1]["model"]
    assert "REMEND_MODEL_API_KEY" in refused and KEY not in refused


def test_a_model_that_fails_on_its_second_turn_fails(doctor, model):
    def refuse_a_second_turn(asked):
        return (
            ScriptedFailure(400, "No.")
            if asked.body["messages"][2:]
            else says("", call("reply", text="ready"))
        )

    model.script("other", refuse_a_second_turn)
    assert doctor()[1]["model"].startswith("fail after a tool call, openai/scripted refused the request")


def test_the_underlying_model_gives_the_window_and_the_price(doctor):
    said = doctor(model="openai/our-gpt", model_underlying="gpt-5.2")[1]["model"]
    assert said.endswith("at effort high, with a window of 272,000\n")


def test_model_settings_that_have_no_effect_get_warnings(doctor):
    assert "does not take the effort max" in doctor(model="openai/gpt-4.1", model_effort="max")[1]["model"]
    said = doctor(model="openai/misspelt", model_underlying="gtp-5.2")[1]["model"]
    assert "warn LiteLLM does not list gtp-5.2" in said


@pytest.mark.parametrize("variable", ["AWS_BEARER_TOKEN_BEDROCK", "VERTEXAI_CREDENTIALS"])
def test_a_cloud_credential_in_an_error_is_hidden(doctor, model, monkeypatch, variable):
    monkeypatch.setenv(variable, "a-made-up-cloud-credential")
    model.script("other", ScriptedFailure(401, "Not valid: a-made-up-cloud-credential"))
    said = doctor()[1]["model"]
    assert "Not valid" in said and "made-up" not in said


def test_a_retired_model_gets_a_warning(doctor):
    assert "warn openai/gpt-5-chat was retired on 2026-07-23" in doctor(model="openai/gpt-5-chat")[1]["model"]


def test_what_the_app_lacks_is_named_with_where_to_mend_it(doctor, github):
    del github.manifest["default_permissions"]["statuses"]
    github.manifest["default_events"].remove("push")
    github.permissions["contents"] = "read"
    status, parts = doctor(public_url="https://moved.example")
    assert status == 1
    assert "statuses: read, the event push" in parts["permissions"]
    assert f"{github.url}/settings/apps/remend/permissions" in parts["permissions"]
    assert "without contents: write" in parts["installed"]
    assert parts["webhook"].startswith("fail it points at https://remend.example/webhook")
    assert "REMEND_ALLOWED_ACCOUNTS" in doctor(allowed_accounts="someone-else")[1]["installed"]
    assert "REMEND_APP_ID" in doctor(app_id=1)[1]["app"]


def test_an_app_that_cannot_serve_a_merge_queue_gets_a_warning(doctor, github):
    del github.manifest["default_permissions"]["merge_queues"]
    github.manifest["default_events"].remove("merge_group")
    assert doctor()[1]["permissions"].startswith(
        "warn the App lacks merge_queues: read, the event merge_group"
    )


def test_a_webhook_that_does_not_arrive_fails(doctor, github, tmp_path):
    with server_for(github, tmp_path, webhook_secret="another secret"):
        eventually(lambda: any("deliveries" in call.line for call in github.calls))
        github.webhooks.send("ping", {})
        github.webhooks.settle()
    assert "REMEND_WEBHOOK_SECRET" in doctor()[1]["webhook"]
    github.webhooks.lost = True
    github.webhooks.send("ping", {})
    github.webhooks.settle()
    assert "got no answer" in doctor()[1]["webhook"]


def test_a_redis_that_would_lose_work_gets_a_warning(doctor):
    with RedisServer() as redis:
        assert "warn" not in doctor(redis_url=redis.url)[1]["store"]
        redis.client.config_set("appendonly", "no")
        redis.client.config_set("maxmemory-policy", "allkeys-lru")
        said = doctor(redis_url=redis.url)[1]["store"]
    assert "--appendonly yes" in said and "noeviction" in said
