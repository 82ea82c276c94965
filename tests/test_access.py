"""Tokens and TLS, through every client that people use."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import adbc_driver_manager
import numpy as np
import pyarrow.parquet as pq
import pytest
import requests
import xarray as xr
from adbc_driver_flightsql import DatabaseOptions, dbapi
from guarded import DATA, VALUES, certify, eventually, get, guarded_fixture  # noqa: F401
from pyarrow import flight
from sparks.fixtures import fetch_jars, need

import isotach

INVALID, NOT_FOUND, CONFLICT, UNAVAILABLE, UNAUTHENTICATED, FORBIDDEN = 2, 3, 4, 10, 11, 12
POINT = {"variables": "t2m", "points": [[0, 0]]}


def call(guarded, name, action, body):
    """Runs an action by hand, or with None a DoGet, and returns the first thing that comes of it."""
    options = flight.FlightCallOptions(headers=[(b"authorization", f"Bearer {guarded.tokens[name]}".encode())])
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    with flight.connect(guarded.url, tls_root_certs=guarded.ca.read_bytes()) as client:
        if action is None:
            return client.do_get(flight.Ticket(body), options).read_all()
        return next(result.body.to_pybytes() for result in client.do_action((action, body), options) if result.body)


def test_a_token_sees_only_its_datasets(guarded):
    reader = guarded.connect("reader")
    np.testing.assert_array_equal(reader.read("shown", "t2m").to_numpy(), VALUES)
    assert reader.datasets()["name"].to_pylist() == ["shown"]
    with pytest.raises(isotach.NotFoundError, match=r"has shown$"):
        reader.runs("show")
    with pytest.raises(isotach.ForbiddenError, match='"reader" may not write dataset "shown"'):
        reader.write("shown", DATA, replace=True)
    for token in (None, "isotach_WRONG"):
        for attempt in (lambda c: c.datasets(), lambda c: c.write("shown", DATA)):
            with pytest.raises(isotach.UnauthenticatedError):
                attempt(guarded.connect(token))
    with pytest.raises(isotach.InvalidError, match="not encrypted"):
        isotach.connect(guarded.url.replace("+tls", ""), tls_root_certs=guarded.ca.read_bytes())
    access = {"token": guarded.tokens["reader"] + "\n", "tls_root_certs": guarded.ca.read_bytes()}
    lazy = xr.open_dataset(f"{guarded.url}/shown", engine="isotach", **access)
    np.testing.assert_array_equal(lazy["t2m"].squeeze(), VALUES)


def test_python_takes_an_authority_in_any_form_and_says_when_it_needs_one(guarded):
    token = guarded.tokens["reader"]
    for authority in (guarded.ca, str(guarded.ca), guarded.ca.read_text()):
        assert isotach.connect(guarded.url, token=token, tls_root_certs=authority).datasets().num_rows == 1
    for wrong in ("absent.pem", b"text", __file__):
        with pytest.raises(isotach.InvalidError, match="tls_root_certs"):
            isotach.connect(guarded.url, tls_root_certs=wrong)
    with pytest.raises(isotach.UnavailableError, match="tls_root_certs"):
        isotach.connect(guarded.url, token=token).datasets()


def ways_of_naming(name):
    """Each is an action, or None for a ticket, and its JSON."""
    whole, request = {"dataset": name}, {"dataset": name, "variables": "t2m"}
    area = {"dataset": "shown", "variables": "t2m", "areas": "POLYGON((0 0,40 0,40 40,0 0))"}
    requests_ = [
        request,
        {"dataset": ["shown", name], **POINT},
        {"dataset": "shown", "variables": "t2m", "verify": {"against": name}},
        {"dataset": "shown", "variables": "t2m", "verify": {"against": "shown", "scores": "acc", "normal": name}},
        {"dataset": "shown", "variables": {"x": f"t2m + {name}.t2m"}},
        {"dataset": "shown", "variables": "t2m", "then": {"variables": {"x": "t2m + o.t2m"}, "inputs": {"o": name}}},
        {"dataset": "shown", "variables": "t2m", "grid": name},
        {**area, "weights": f"{name}/t2m"},
    ]
    for each in requests_:
        yield from [(None, each), ("explain", each), (None, {"sql": f"SELECT * FROM read('{json.dumps(each)}')"})]
    yield from ((None, {"list": table, **whole}) for table in ("datasets", "runs", "variables", "fields", "tags"))
    for text in (
        "FROM {}.surface",
        "DESCRIBE {}.surface",
        "EXPLAIN FROM {}.surface",
        "SELECT (SELECT 1 FROM {}.surface)",
    ):
        yield None, {"sql": text.format(name), "snapshots": {name: 1}}
    yield from ((action, {**request, "shape": "values"}) for action in ("values", "maps"))
    yield from ((action, whole) for action in ("begin", "seal", "remove", "expire", "subscribe"))
    yield from ((action, {**whole, "runs": ["2027-01-01"]}) for action in ("pin", "unpin"))
    yield from ((action, {**whole, "write": "0123456789abcdef"}) for action in ("commit", "abort"))
    yield from ((action, {**whole, "tag": "v1"}) for action in ("tag", "untag"))
    yield None, {**request, "snapshot": "v1"}
    yield "retain", {**whole, "policy": {}}
    yield "save", {"request": request, "dataset": "lab_copy"}
    yield "save", {"request": {"dataset": "shown", "variables": "t2m"}, **whole}


def test_no_way_of_naming_a_dataset_reaches_it_or_tells_that_it_exists(guarded):
    def refusal(action, body):
        with pytest.raises(flight.FlightUnauthorizedError) as refused:
            call(guarded, "lab", action, body)
        return str(refused.value).partition("[isotach:")[0]

    call(guarded, "admin", None, {"sql": "FROM hidden.surface"})  # which the gateway now remembers
    for there, absent in zip(ways_of_naming("hidden"), ways_of_naming("absent"), strict=True):
        assert refusal(*there).replace("hidden", "absent") == refusal(*absent)


def test_tickets_and_staged_writes_grant_nothing(guarded):
    options = flight.FlightCallOptions(headers=[(b"authorization", f"Bearer {guarded.tokens['admin']}".encode())])
    with flight.connect(guarded.url, tls_root_certs=guarded.ca.read_bytes()) as client:
        ticket = client.get_flight_info(flight.FlightDescriptor.for_path("hidden"), options).endpoints[0].ticket.ticket
    assert call(guarded, "admin", None, ticket).num_rows == VALUES.size
    with pytest.raises(flight.FlightUnauthorizedError):
        call(guarded, "reader", None, ticket)

    staged = json.loads(call(guarded, "admin", "begin", {"dataset": "hidden"}))
    with pytest.raises(flight.FlightUnauthorizedError):
        call(guarded, "lab", "abort", staged)
    with pytest.raises(Exception, match="has no write"):
        call(guarded, "lab", "abort", staged | {"dataset": "lab_x"})
    call(guarded, "admin", "abort", staged)


def test_exports_need_their_right_and_belong_to_their_token(guarded):
    out, lab = guarded.folder / "out", guarded.connect("lab")

    def export(name, dataset, to):
        body = {"request": {"dataset": dataset, "variables": "t2m"}, "to": str(to)}
        return json.loads(call(guarded, name, "export", body))["job"]

    for name, dataset in [("reader", "shown"), ("lab", "hidden")]:
        with pytest.raises(flight.FlightUnauthorizedError):
            export(name, dataset, out / "refused")
    for to in (f"{out}/../store", f"{out}-beside", f"{out}/a/../../b"):
        with pytest.raises(Exception, match="isotach:invalid:to"):
            export("lab", "shown", to)
    for name in ("../lab_x", "lab_x/..", "/lab_x"):
        with pytest.raises(isotach.InvalidError):
            guarded.connect("admin").write(name, DATA)
    assert not out.exists()

    job = {"job": export("lab", "shown", out / "mine")}
    for action in ("export_status", "export_cancel"):
        with pytest.raises(Exception, match="knows no job"):
            call(guarded, "admin", action, job)
    eventually(lambda: json.loads(call(guarded, "lab", "export_status", job))["state"] == "done")
    assert pq.read_table(out / "mine").num_rows == VALUES.size
    lab.read("shown", "t2m").save("lab_copy")
    assert lab.datasets()["name"].to_pylist() == ["lab_copy", "shown"]


@pytest.mark.parametrize("how", ["password", "bearer"])
def test_adbc(guarded, how):
    def connect(token):
        login = {"username": "anyone", "password": token}
        login = login if how == "password" else {DatabaseOptions.AUTHORIZATION_HEADER.value: f"Bearer {token}"}
        trust = {DatabaseOptions.TLS_ROOT_CERTS.value: guarded.ca.read_text()}
        return dbapi.connect(guarded.url, db_kwargs=login | trust, autocommit=True)

    with connect(guarded.tokens["reader"]) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM SHOWN.surface WHERE lat = ?", (0,))
        assert cursor.fetchall() == [(72,)]
        listings = [connection.adbc_get_objects().read_all()]
        for text in ("SHOW TABLES", "FROM information_schema.tables", "FROM information_schema.columns"):
            cursor.execute(text)
            listings.append(cursor.fetch_arrow_table())
        for listing in map(str, (table.to_pylist() for table in listings)):
            assert "shown" in listing
            assert "hidden" not in listing
        with pytest.raises(adbc_driver_manager.Error, match="may not read"):
            cursor.execute("FROM hidden.surface WHERE lat = ?", (0,))
    with (
        pytest.raises(adbc_driver_manager.Error, match="does not know the token"),
        connect("isotach_WRONG") as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute("SELECT 1")


@pytest.mark.slow
def test_jdbc(guarded):
    need("java")
    (driver,) = fetch_jars().glob("flight-sql-jdbc-driver-*.jar")
    url = guarded.url.replace("grpc+tls:", "jdbc:arrow-flight-sql:") + f"?tlsRootCerts={quote(str(guarded.ca))}"
    token = guarded.tokens["reader"]
    logins = [f"&user=anyone&password={token}", f"&token={token}", "&user=anyone&password=wrong", ""]
    java = ["java", "-XX:TieredStopAtLevel=1", "--add-opens=java.base/java.nio=ALL-UNNAMED", "-cp", driver]
    command = [*java, Path(__file__).parent / "jdbc/Login.java", *(url + login for login in logins)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    by_password, by_token, wrong, without = done.stdout.splitlines()
    assert by_password == by_token == "shown 72"
    assert "does not know the token" in wrong
    assert "only those who show a token" in without


def test_the_command_line(cli, guarded):
    server = ["--server", guarded.url, "--tls-ca", guarded.ca]
    reader = {"ISOTACH_TOKEN": guarded.tokens["reader"]}
    assert [row["name"] for row in json.loads(cli("ls", *server, "--json", env=reader).stdout)] == ["shown"]
    assert cli("sql", *server, "SELECT count(*) n FROM shown.surface", env=reader).stdout.split() == ["n", "1368"]
    cli("seal", *server, "--dataset", "shown", env=reader, code=FORBIDDEN)
    for command in (["ls"], ["sql", "SELECT 1"]):
        cli(*command, *server, code=UNAUTHENTICATED)
        assert "certificate" in cli(*command, "--server", guarded.url, env=reader, code=UNAVAILABLE).stderr
    assert "--tls-ca" in cli("ls", "--server", guarded.url, code=UNAVAILABLE).stderr
    plain = guarded.url.replace("grpc+tls", "grpc")
    assert "grpc+tls://" in cli("ls", "--server", plain, code=UNAVAILABLE).stderr
    assert "not encrypted" in cli("ls", "--server", plain, "--tls-ca", guarded.ca, env=reader, code=INVALID).stderr
    assert "sesame" not in cli("ls", "--server", "grpc://me:sesame@127.0.0.1:1", code=INVALID).stderr
    assert guarded.tokens["reader"] not in cli("ls", "--help", env=reader).stdout


def test_http(guarded):
    assert [row["name"] for row in guarded.get("/v1/datasets", "reader").json()] == ["shown"]
    assert guarded.get("/v1/datasets/hidden/read?variables=t2m", "reader").json()["kind"] == "forbidden"
    assert [guarded.get(path).status_code for path in ("/v1", "/metrics", "/healthz", "/")] == [401, 401, 200, 200]
    assert guarded.get("/readyz").ok
    edr = get(f"{guarded.http}/edr/collections", verify=guarded.ca, auth=("me", guarded.tokens["reader"])).json()
    assert [collection["id"] for collection in edr["collections"]] == ["shown.surface"]
    assert edr["links"][0]["href"].startswith(guarded.http)


def test_a_token_comes_and_goes_without_a_restart(cli, guarded):
    file = ["--tokens", guarded.folder / "tokens.yaml"]
    token = cli("token", "add", "guest", *file, "--read", "shown").stdout.strip()
    eventually(lambda: guarded.get("/v1/datasets/shown", token).ok)
    assert ["guest", "shown", "false"] in map(str.split, cli("token", "ls", *file).stdout.splitlines())
    cli("token", "add", "guest", *file, code=CONFLICT)
    assert token not in cli("token", "rm", token, *file, code=NOT_FOUND).stderr

    with guarded.connect(token).subscribe("shown") as events:
        cli("token", "rm", "guest", *file)
        with pytest.raises(isotach.UnauthenticatedError, match="withdrawn"):
            next(iter(events))
    assert guarded.get("/v1/datasets/shown", token).status_code == 401


def test_tokens_made_at_once_are_all_kept(cli, tmp_path):
    file = ["--tokens", tmp_path / "tokens.yaml"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: cli("token", "add", f"t{i}", *file), range(8)))
    assert len(cli("token", "ls", *file).stdout.splitlines()) == 1 + 8


def test_a_certificate_is_renewed_without_a_restart(serve, tmp_path):
    chain, key = tmp_path / "chain.pem", tmp_path / "key.pem"
    certify(chain, key)
    old = tmp_path / "old.pem"
    old.write_bytes(chain.read_bytes())
    with serve(tmp_path / "store", "--tls-cert", chain, "--tls-key", key) as gateway:
        assert get(f"{gateway.http}/healthz", verify=old).ok
        certify(chain, key)
        eventually(lambda: "reloaded" in gateway.log.read_text())
        assert isotach.connect(gateway.url, tls_root_certs=chain.read_bytes()).datasets().num_rows == 0
        with pytest.raises(requests.exceptions.SSLError):
            get(f"{gateway.http}/healthz", verify=old)


def test_the_public_only_reads(cli, serve, guarded, tmp_path):
    flags = ["--public-read", "shown", "--export-to", tmp_path, "--gds", "127.0.0.1:0"]
    with serve(guarded.folder / "store", *flags) as gateway:
        public = isotach.connect(gateway.url)
        np.testing.assert_array_equal(public.read("shown", "t2m").to_numpy(), VALUES)
        for attempt in (lambda: public.runs("hidden"), lambda: public.write("shown", DATA, replace=True)):
            with pytest.raises(isotach.UnauthenticatedError, match="it takes a token"):
                attempt()
        request = ["--dataset", "shown", "--variables", "t2m"]
        cli("export", "--server", gateway.url, *request, "--to", tmp_path / "x", code=UNAUTHENTICATED)
        assert get(f"{gateway.http}/v1/datasets/hidden").status_code == 401
        listed = get(f"http://{gateway.gds}/DataService?requestType=getFileList&directory=").content.lower()
        assert b"shown" in listed
        assert b"hidden" not in listed


def test_serve_refuses_to_expose_what_was_not_meant(cli, guarded, tmp_path):
    def refusal(*flags):
        return cli("serve", "--store", tmp_path / "store", *flags, code=INVALID, timeout=60).stderr

    tokens = guarded.folder / "tokens.yaml"
    for front in ("--flight", "--http", "--gds"):
        assert "--public-read" in refusal(front, ":0")
    assert "--plaintext" in refusal("--flight", ":0", "--tokens", tokens)
    assert "no such file" in refusal("--tokens", tmp_path / "absent.yaml")
    key = guarded.folder / "key.pem"
    assert key.read_text().splitlines()[1] not in refusal("--tls-cert", key, "--tls-key", guarded.ca)
    assert not list(tmp_path.iterdir())
