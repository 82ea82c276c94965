"""The settings in deploy/ suit the command. scripts/lint-deploy.sh checks the rest of those files."""

import json
import re
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest
import yaml
from processes import environment

DEPLOY = Path(__file__).parents[1] / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
SAMPLE = (DEPLOY / "isotach.yaml").read_text()
CONFIGURATIONS = {
    "sample": SAMPLE,
    "sample without comments": re.sub(r"^# (?=[a-z-]+: )", "", SAMPLE, flags=re.MULTILINE),
    "kubernetes": yaml.safe_load((DEPLOY / "kubernetes/settings.yaml").read_text())["data"]["isotach.yaml"],
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_a_configuration_starts_a_gateway_that_asks_for_tokens(binary, cli, tmp_path, name):
    settings = yaml.safe_load(CONFIGURATIONS[name])
    here = {
        "store": "store", "tokens": "tokens.yaml", "tls-cert": "cert.pem", "tls-key": "key.pem", "export-to": ["."],
        "flight": "127.0.0.1:0", "http": "127.0.0.1:0",
    }  # fmt: skip
    assert {"store", "flight", "http"} <= set(settings)
    (tmp_path / "isotach.yaml").write_text(yaml.dump({key: here.get(key, value) for key, value in settings.items()}))
    token = cli("token", "add", "test", "--tokens", tmp_path / "tokens.yaml", "--read", "*").stdout.strip()
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{certify} {names}".split(), cwd=tmp_path, check=True, capture_output=True)
    trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")

    command = binary, "serve", "--config", "isotach.yaml"
    with subprocess.Popen(command, cwd=tmp_path, env=environment({}), stdout=subprocess.PIPE, text=True) as gateway:
        try:
            base = re.search(r"https?://\S+", gateway.stdout.readline())[0]

            def status(path, **headers):
                try:
                    request = urllib.request.Request(base + path, headers=headers)
                    return urllib.request.urlopen(request, context=trust, timeout=60).status
                except urllib.error.HTTPError as refusal:
                    return refusal.status

            assert base.startswith("https") == ("tls-cert" in settings)
            assert status("/healthz") == status("/readyz") == 200
            assert status("/v1/datasets/private") == 401
            assert status("/v1/datasets", Authorization=f"Bearer {token}") == 200
        finally:
            gateway.kill()


def test_the_containers_use_flags_that_exist(cli):
    known = set(re.findall(r"--[a-z-]+", cli("serve", "--help").stdout))
    image = json.loads(re.search(r"^CMD (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1])
    for command in image, COMPOSE["services"]["gateway1"]["command"]:
        assert command[0] == "serve"
        assert {flag.partition("=")[0] for flag in command[1:]} <= known


def test_compose_publishes_on_loopback_only():
    ports = [port for service in COMPOSE["services"].values() for port in service.get("ports", [])]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)
