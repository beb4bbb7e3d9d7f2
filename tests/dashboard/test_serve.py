import contextlib
import http.client
import json
import re
import shutil
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families
from rig import answer, learning_curve, live_run, refusal, reports, served, tracker, wait_for

from traineta import Patience

NAME = '<script>alert("run")</script>\\\n'
TOKEN = "correct horse battery"


def get(url, method="GET", **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(method, "/" + url.split("/", 3)[3], headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.fixture
def ended(clock):
    with tracker(clock, max_epochs=30, stop=Patience(9), name=NAME, record=True) as eta:
        reports(eta, clock, learning_curve(30))


@pytest.mark.usefixtures("either_database")
def test_the_api_and_the_metrics_agree_with_ls():
    with live_run(NAME, 9000), served() as url:
        [run] = wait_for(lambda: json.loads(get(f"{url}api/runs")[1])["runs"])
        assert run.keys() == answer("ls")["runs"][0].keys()
        assert json.loads(get(f"{url}api/runs/{run['id']}")[1])["name"] == NAME
        assert [get(f"{url}runs/{it}")[0] for it in (run["id"], "absent", "%00", "..%2Fx")] == [
            200,
            *[404] * 3,
        ]
        families = {
            it.name: it.samples for it in text_string_to_metric_families(get(f"{url}metrics")[1])
        }
    left = families["traineta_run_remaining_seconds"][0]
    assert (left.labels["name"], left.value) == (NAME, pytest.approx(900, 0.3))
    assert [it.value for it in families["traineta_runs"]] == [1, 0, 0]


@pytest.mark.usefixtures("ended")
def test_a_run_whose_journal_is_elsewhere_has_its_curve(home):
    answer("ls")
    shutil.rmtree(home / "runs")
    with served() as url:
        link = re.search(r'href="(runs/[^"]+)"', get(url)[1])[1]
        assert "best value" in get(url + link)[1]


def test_the_metrics_hold_no_control_character():
    with live_run("red\x1b[31m\r\x9b\x07", 9000), served() as url:
        text = wait_for(lambda: 'name="red' in (it := get(f"{url}metrics")[1]) and it)
    assert text.replace("\n", "").isprintable()


def test_it_is_read_only_and_checks_the_host():
    with served() as url:
        assert [get(url, Host=it)[0] for it in ("localhost:1", "[::1]", "example.com")] == [
            200,
            200,
            400,
        ]
        assert get(url, Host="localhost.example.com")[0] == 400
        assert {get(f"{url}api/runs", it)[0] for it in ("POST", "PUT", "DELETE")} == {405}
        assert "--port" in refusal("serve", "--port", urlsplit(url).port)


def test_other_hosts_need_a_token(monkeypatch, browser):
    assert "TRAINETA_TOKEN" in refusal("serve", "--host", "0.0.0.0")
    monkeypatch.setenv("TRAINETA_TOKEN", TOKEN)
    with served() as url:
        assert {get(url + it)[0] for it in ("", "metrics", "api/runs", "runs/x")} == {401}
        assert (
            get(url, Authorization="Bearer wr\xf6ng")[0]
            == get(url, Authorization="Basic =")[0]
            == 401
        )
        assert "TRAINETA_TOKEN" in get(url)[1]
        assert get(url, Authorization=f"Bearer {TOKEN}", Host="login.example.com")[0] == 200
        page = browser.new_page(http_credentials={"username": "", "password": TOKEN})
        assert page.goto(url).ok
