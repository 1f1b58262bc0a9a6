import pytest

from agents.errors import InputError
from bot.config.remend_yml import Config, parse_config
from bot.config.settings import load_settings

CLEAN = b"mode: propose\nci: 'off'\ntest: make check\nignore_checks: [docs]\n"


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.decode().encode("utf-16"),
        b"Mode: Propose\nCI: off\ntest: [make check]\nignore_checks: docs\nlimits:\nworkflow: ''\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert parse_config(saved) == parse_config(CLEAN) != Config()


def test_values_are_the_text_as_typed():
    config = parse_config(
        b"env: {PYTHON: 3.10, COUNTRY: NO, MODE: 0755, AT: 12:30}\nsign_off: yes\ntest: true\n"
    )
    assert config.env == {"PYTHON": "3.10", "COUNTRY": "NO", "MODE": "0755", "AT": "12:30"}
    assert (config.sign_off, config.test) == (True, "true")


def test_a_configuration_survives_the_store():
    config = parse_config(CLEAN + b"services: postgres\nlimits: {steps: 3}\npaths: {web: {test: npm test}}\n")
    assert Config.model_validate_json(config.model_dump_json()) == config


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"candidats: 2", r"unknown key `candidats` \(did you mean `candidates`\?\)"),
        (b"model_base_url: http://127.0.0.1", "unknown key `model_base_url`"),
        (b"limits: {dollars: -1}", r"`limits\.dollars`.*greater than 0"),
        (b"test: a\nci: off\ntest: b", "line 3: the key `test` is given twice"),
        (b"paths:\n  web:\n    test: a\n    test: b", "line 4"),
        (b"mode: [", "not valid YAML"),
        (b"- test", "must hold keys"),
        (b"[" * 5000, "10 levels"),
        (b"#" * 70_000, "64,000 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_file_names_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        parse_config(content)


def test_an_underlying_model_belongs_to_a_model_that_is_set(monkeypatch):
    monkeypatch.setenv("REMEND_MODEL", "azure/Prod")
    monkeypatch.setenv("REMEND_MODEL_UNDERLYING", "gpt-5.4, azure/Small = gpt-5-mini")
    with pytest.raises(InputError, match=r"REMEND_MODEL_UNDERLYING.*azure/Small is neither"):
        load_settings()
    monkeypatch.setenv("REMEND_AGENT_MODELS", "route=azure/Small")
    assert load_settings().model_underlying == {"azure/Prod": "gpt-5.4", "azure/Small": "gpt-5-mini"}


def test_settings_are_read_as_people_type_them(monkeypatch):
    typed = {
        "AGENT_MODELS": "Patch = a/b, review=c/d",
        "MODEL_EFFORT": "High",
        "MAX_STEPS": "",
        "MODEL": " x/y\r",
    }
    for name, value in typed.items():
        monkeypatch.setenv(f"REMEND_{name}", value)
    settings = load_settings()
    assert settings.agent_models == {"patch": "a/b", "review": "c/d"}
    assert (settings.model_effort, settings.max_steps, settings.model) == ("high", 120, "x/y")
