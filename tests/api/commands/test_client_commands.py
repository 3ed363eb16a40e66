"""`tag`, `runs`, `why`, `alarms`, `user` and `token`, against a real service that speaks TLS."""

import json
import re
import ssl
import subprocess

import httpx
import pytest
from typer.testing import CliRunner

from support.access import PASSWORD
from support.service import COMMAND
from tagwright.api.cli import app
from tagwright.api.client import Client
from tagwright.api.data_folder import Address, announced, find_address
from tagwright.api.tls import OWN_CERTIFICATE, OWN_KEY, Tls
from tagwright.runtime.errors import Refusal, Unavailable

PLANT = """
timeZone: Asia/Kathmandu
tags:
  - {path: Oven.Temp, type: float, initial: 0, min: -50, unit: °C}
  - {path: Oven.Fan, type: bool, initial: false}
  - {path: "Lot #1/name?", type: string, initial: ""}
workflows:
  - name: Hot
    triggers: [{kind: tagValue, path: Oven.Temp, operator: ">", threshold: 250}]
    steps: [{kind: log, message: "At {{ value }}"}, {kind: write, path: Oven.Fan, value: true}]
alarms:
  - {name: Frozen, path: Oven.Temp, operator: "<", threshold: -40}
"""


def start(folder, *options):
    (folder / "plant.yaml").write_text(PLANT, encoding="utf-8")
    command = [COMMAND, "run", "plant.yaml", "--data", "data", "--listen", "127.0.0.1:0", *options]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert "running at" in process.stdout.readline(), process.communicate()
    return process


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with start(folder, "--tls") as process:
        yield folder / "data"
        process.terminate()


@pytest.fixture
def tagwright(data):
    def invoke(*words, typed=None, exit_code=0):
        result = CliRunner().invoke(app, [*words, "--data", str(data)], input=typed, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return json.loads(result.stdout) if "--json" in words else result.output

    return invoke


def test_times_are_in_the_plants_zone_as_those_of_why_are(tagwright):
    since = re.search(r"\d{4}-\S+ \S+", tagwright("tag", "read", "Oven.Fan"))[0]
    assert f"since {since}" in tagwright("why", "Oven.Fan")


def test_tags_are_written_as_their_type_needs(tagwright):
    assert "-5.0 °C" in tagwright("tag", "write", "Oven.Temp", "-5")
    assert tagwright("tag", "write", "Oven.Fan", "True", "--json")["value"] is True
    tagwright("tag", "write", "Lot #1/name?", "1.10")
    assert tagwright("tag", "read", "Lot #1/name?", "--json")["value"] == "1.10"
    assert [tag["path"] for tag in tagwright("tag", "list", "oven", "--json")["tags"]] == [
        "Oven.Fan",
        "Oven.Temp",
    ]
    assert "the min of Oven.Temp is -50" in tagwright("tag", "write", "Oven.Temp", "-60", exit_code=2)
    assert 'takes a number, not "1,5"' in tagwright("tag", "write", "Oven.Temp", "1,5", exit_code=2)
    assert 'did you mean "Oven.Temp"' in tagwright("tag", "read", "Oven.Tmp", exit_code=2)


def test_a_value_cannot_steer_the_terminal(tagwright):
    tagwright("tag", "write", "Lot #1/name?", "\x1b[2J\x9b\nnext")
    lines = tagwright("tag", "list").splitlines()
    assert len(lines) == 4
    assert all(line.isprintable() for line in lines)


def test_why_is_asked_of_a_workflow_and_of_a_tag(tagwright):
    tagwright("tag", "write", "Oven.Temp", "20")
    assert "so Oven.Temp > 250 is false." in tagwright("why", "Hot")
    assert tagwright("why", "hot", "--json")["triggers"][0]["armed"] is True
    tagwright("tag", "write", "Lot #1/name?", "x")
    assert "It was written by the user admin." in tagwright("why", "Lot #1/name?")
    assert 'did you mean "hot"' in tagwright("why", "hott", exit_code=2)


def test_runs_are_listed_and_shown(tagwright, data):
    for value in ("260", "270", "280"):
        tagwright("tag", "write", "Oven.Temp", value)
    newest, _ = tagwright("runs", "--workflow", "hot", "--limit", "2", "--json")["runs"]
    shown = tagwright("runs", str(newest["id"]))
    assert all(words in shown for words in ("workflow hot", "At 280", "Oven.Fan = true", "user admin"))
    assert tagwright("runs", "--outcome", "failed") == "There are no such runs.\n"
    client = Client(data)
    assert [len(list(client.each(f"/{name}", name, limit=2))) for name in ("runs", "tags")] == [3, 3]


def test_a_user_made_here_signs_in_over_tls_that_a_client_can_verify(tagwright, data):
    url = find_address(data).url
    assert url in tagwright("user", "add", "ada@example.com", "--role", "admin", typed=f"{PASSWORD}\r\n")
    assert "at least 8" in tagwright("user", "add", "bo@example.com", typed="short\n", exit_code=2)
    trust = ssl.create_default_context(cafile=data / OWN_CERTIFICATE)
    with httpx.Client(base_url=f"{url}/api/v1", verify=trust, trust_env=False) as browser:
        response = browser.post("/login", json={"email": "ada@example.com", "password": PASSWORD})
        assert "Secure" in response.headers["Set-Cookie"]
        tagwright("user", "role", "ada@example.com", "operator")
        assert browser.get("/me").json()["role"] == "operator"
        tagwright("user", "password", "ada@example.com", typed="a better password\n")
        assert browser.get("/me").status_code == 401

        bearer = {"Authorization": f"Bearer {tagwright('token', 'add', 'Line 1/MES').strip()}"}
        assert browser.get("/me", headers=bearer).json()["name"] == "token:Line 1/MES"
        assert "Line 1/MES" in tagwright("token", "list")
        tagwright("token", "revoke", "Line 1/MES")
        assert browser.get("/me", headers=bearer).status_code == 401
    assert "ada@example.com  operator" in tagwright("user", "list")
    tagwright("user", "remove", "ada@example.com")
    assert tagwright("user", "list", "--json") == {"users": []}


def test_the_token_goes_to_no_server_with_another_certificate(data, tmp_path):
    other = Tls(on_loopback=True).secure("127.0.0.1", tmp_path).certificate
    (tmp_path / "admin.token").write_text("tw_unused")
    with (
        announced(tmp_path, find_address(data)._replace(certificate=other)),
        pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"),
    ):
        Client(tmp_path).get("/me")


def test_a_first_start_says_how_to_begin_and_the_address_of_a_killed_service_is_not_believed(tmp_path):
    Tls(on_loopback=True).secure("127.0.0.1", tmp_path / "given")
    with start(
        tmp_path, "--tls-cert", f"given/{OWN_CERTIFICATE}", "--tls-key", f"given/{OWN_KEY}"
    ) as process:
        try:
            client = Client(tmp_path / "data")
            assert client.get("/me")["role"] == "admin"
        finally:
            process.kill()
        assert (
            f"tagwright user add you@example.com --role admin --data {tmp_path}/data" in process.stderr.read()
        )
    assert client.address.certificate == (tmp_path / "given" / OWN_CERTIFICATE).read_text().strip()
    assert (tmp_path / "data" / "address.json").exists()
    with pytest.raises(Unavailable, match="No service is running"):
        Client(tmp_path / "data")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.7"])
def test_beyond_loopback_there_is_always_tls_with_a_certificate_that_is_made_once(tmp_path, host):
    """Nothing listens here."""
    assert Tls().secure("127.0.0.1", tmp_path) is Tls().secure("::1", tmp_path) is None
    certificate = Tls().secure(host, tmp_path).certificate
    assert Tls().secure(host, tmp_path).certificate == certificate
    assert (tmp_path / OWN_KEY).stat().st_mode & 0o777 == 0o600
    local = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, host)
    assert Address.of(host, 8470, certificate).url == f"https://{local}:8470"


@pytest.mark.parametrize(
    ("certificate", "key", "words"),
    [
        (f"a/{OWN_CERTIFICATE}", f"b/{OWN_KEY}", "is not the key of"),
        (f"a/{OWN_CERTIFICATE}", "nothing.pem", "nothing.pem cannot be read"),
        (f"a/{OWN_KEY}", f"a/{OWN_KEY}", "must hold a certificate"),
    ],
)
def test_a_certificate_that_cannot_work_is_refused(tmp_path, certificate, key, words):
    for name in "ab":
        Tls().secure("0.0.0.0", tmp_path / name)
    with pytest.raises(Refusal, match=words):
        Tls(certificate=tmp_path / certificate, key=tmp_path / key).secure("127.0.0.1", tmp_path)


def test_alarms_are_listed_and_acknowledged(tagwright):
    assert "no such alarms" in tagwright("alarms", "--attention")
    tagwright("tag", "write", "Oven.Temp", "-45")
    assert "active, unacknowledged" in tagwright("alarms")
    assert "acknowledged by admin" in tagwright("alarms", "ack", "Frozen", "--comment", "Seen")
    assert tagwright("alarms", "--json", "list")["alarms"][0]["acknowledged"] is True
    assert "Seen" in tagwright("alarms", "journal", "frozen")
    assert 'did you mean "frozen"' in tagwright("alarms", "ack", "frozn", exit_code=2)
