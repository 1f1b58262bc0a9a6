import base64
import json
from pathlib import Path
from urllib.parse import quote

import pytest

import agents
from agents.text.redaction import MASK, Redactor

SECRET = "correct/horse+battery staple?>>"
KEY_LINES = [base64.b64encode(bytes(range(n, n + 48))).decode() for n in (0, 50, 100)]
KEY = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *KEY_LINES, "QUJD", "-----END RSA PRIVATE KEY-----"])


@pytest.mark.parametrize(
    "form", [SECRET, quote(SECRET), quote(SECRET, safe=""), base64.b64encode(SECRET.encode()).decode()]
)
def test_a_known_secret_is_masked_in_its_encodings(form):
    redact = Redactor([SECRET + "\n"])
    assert redact(f"got {form} here") == f"got {MASK} here"
    assert redact.holds_secret(b"\xff" + form.encode())


@pytest.mark.parametrize("user", ["", "a", "ab", "x-access-token"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_secret_is_found_at_any_offset_in_base64(user, encode):
    assert MASK in Redactor([SECRET])(encode(f"{user}:{SECRET}!".encode()).decode())


def test_one_line_of_a_known_key_is_masked():
    redact = Redactor([KEY])
    assert redact(f"2: {KEY_LINES[1]}") == f"2: {MASK}"
    assert not redact.holds_secret(b"-----BEGIN RSA PRIVATE KEY-----")


@pytest.mark.parametrize("text", [KEY, json.dumps(KEY), KEY.replace("\n", "\r\n  ")])
def test_an_unknown_key_is_masked(text):
    assert not any(line in Redactor()(text) for line in [*KEY_LINES, "QUJD"])


@pytest.mark.parametrize(
    "token",
    [
        "ghs_" + "12345_eyJhbGc.iOi-JSU_zI1" * 20,
        "ghp_" + "a1" * 18,
        "github_pat_" + "A" * 22 + "_" + "b" * 59,
        "sk-ant-api03-" + "x_-" * 20,
        "AKIA" + "ABCD1234" * 2,
        "xoxb-" + "123456789-abcdef",
        "eyJhbGciOiJSUzI1NiJ9" + ".eyJpc3MiOiIxMjMifQ" + ".c2lnbmF0dXJl",
    ],
)
def test_a_token_is_masked_by_its_shape_but_is_not_a_known_secret(token):
    assert Redactor()(f'token="{token}"') == f'token="{MASK}"'
    assert not Redactor().holds_secret(token.encode())


def test_credentials_in_addresses_and_headers_are_masked():
    assert Redactor()("https://bot:s3cr3tpassw0rd@example.com") == f"https://bot:{MASK}@example.com"
    assert Redactor()("authorization: Bearer " + "a1" * 10) == f"authorization: Bearer {MASK}"


def test_a_secret_can_be_added_later_and_a_short_one_is_ignored():
    redact = Redactor(["", "test"])
    redact.add("minted-later")
    assert redact("test minted-later") == f"test {MASK}"


def test_source_code_is_left_alone():
    source = """
    token = os.environ["GITHUB_TOKEN"]; password = read_password(2)
    url = f"https://{user}:{password}@host"; db = "postgres://postgres:postgres@localhost/db"
    headers = {"Authorization": "Bearer " + token}; css = "task-list-item-checkbox-with-a-long-name-of-words"
    if line.startswith("-----BEGIN PRIVATE KEY-----"): commit = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"
    """
    source += "".join(path.read_text() for path in (Path(agents.__file__).parent / "reports").glob("*.py"))
    assert Redactor()(source) == source


@pytest.mark.parametrize("unit", ["eyJ", "eyJ-", "sk-", "://a:", "ghs_ ", "-----BEGIN PRIVATE KEY----- "])
def test_long_near_misses_pass_through(unit):
    text = unit * 50_000
    assert Redactor()(text) == text
