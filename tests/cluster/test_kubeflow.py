"""Against a local server that enforces Kubeflow Trainer's protocol."""

import json
import re
import shutil
import ssl
import subprocess
import sys
import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme
from rig import digits, python, steps, tracker, traineta, wait_for

from traineta.session.sinks import kubeflow

PATH = "/apis/trainer.kubeflow.org/v1alpha1/namespaces/lab/trainjobs/job/status"


def validated(body):
    status = json.loads(body)["trainerStatus"]
    assert len(body) <= 65_536
    assert datetime.fromisoformat(status["lastUpdatedTime"].replace("Z", "+00:00")).tzinfo
    for field, most in (("progressPercentage", 100), ("estimatedRemainingSeconds", 2**31 - 1)):
        assert type(status.get(field, 0)) is int
        assert 0 <= status.get(field, 0) <= most
    assert len(status.get("metrics", [])) <= 256
    for metric in status.get("metrics", []):
        assert all(
            isinstance(metric[it], str) and 1 <= len(metric[it]) <= 64 for it in ("name", "value")
        )
    return status


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, code = self.rfile.read(int(self.headers["Content-Length"])), 200
        if self.path != PATH:
            code = 404
        elif self.headers["Authorization"] != f"Bearer {self.server.token}":
            code = 403
        else:
            try:
                self.server.statuses.append(validated(body))
            except (AssertionError, KeyError, ValueError):
                code = 422
        self.send_response(code)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.statuses, server.token = [], "first"
        (tmp_path / "token").write_text("first\n")
        url = f"https://127.0.0.1:{server.server_port}{PATH}"
        for name, it in {
            "URL": url,
            "CA_CERT": tmp_path / "ca.crt",
            "TOKEN": tmp_path / "token",
        }.items():
            monkeypatch.setenv(f"KUBEFLOW_TRAINER_SERVER_{name}", str(it))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def often(monkeypatch):
    monkeypatch.setattr(kubeflow, "GAP_S", 0.05)


def progress(server):
    return [
        (it.get("progressPercentage"), it.get("estimatedRemainingSeconds"))
        for it in server.statuses
    ]


@pytest.mark.usefixtures("guard_on", "often")
@pytest.mark.filterwarnings("ignore:traineta")  # a report may fall between the two tokens
def test_progress_is_reported_with_the_token_of_the_moment(server, clock, tmp_path):
    with tracker(clock, max_steps=1000, start_step=900) as eta:
        steps(eta, clock, 10, 1)
        wait_for(lambda: (91, 90) in progress(server))
        server.token = "second"
        (tmp_path / "token").write_text("second")
        steps(eta, clock, 90, 1)
    assert progress(server)[-1] == (100, 0)


@pytest.mark.usefixtures("often")
@pytest.mark.parametrize(("cap", "reported"), [(None, (None, None)), (10**12, (0, 2**31 - 1))])
def test_what_is_unknown_is_left_out_and_what_is_huge_is_cut(server, clock, cap, reported):
    with tracker(clock, max_steps=cap) as eta:
        steps(eta, clock, 5, 1)
        wait_for(lambda: reported in progress(server))


@pytest.mark.skipif(not shutil.which("localedef"), reason="needs localedef")
def test_the_time_is_rfc_3339_in_any_locale(server, tmp_path):
    source = tmp_path / "twelve_hours"
    source.write_text('LC_TIME\nt_fmt "%I.%M"\nEND LC_TIME\n')
    subprocess.run(["localedef", "--force", "-i", source, tmp_path / "odd"], capture_output=True)
    code = """
        import locale, time, traineta
        locale.setlocale(locale.LC_TIME, "odd")
        print(time.strftime("%X"))
        with traineta.Tracker(max_steps=1, display=False) as eta:
            eta.step()
    """
    assert "." in python(code, env={"LOCPATH": str(tmp_path)}).stdout
    assert re.fullmatch(r"[\d-]{10}T\d\d:\d\d:\d\dZ", server.statuses[-1]["lastUpdatedTime"])


def test_other_ranks_say_nothing(server, clock, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    with tracker(clock, max_steps=5) as eta:
        steps(eta, clock, 5, 1)
    assert server.statuses == []


@pytest.mark.usefixtures("guard_on")
@pytest.mark.parametrize("fault", ["403", "CERTIFICATE_VERIFY_FAILED"])
def test_a_refusal_gives_one_warning(server, clock, tmp_path, fault):
    server.token = "another"
    if fault != "403":
        trustme.CA().cert_pem.write_to_path(tmp_path / "ca.crt")
    with pytest.warns(RuntimeWarning, match=fault) as heard, tracker(clock, max_steps=5) as eta:
        steps(eta, clock, 5, 1)
    assert (len(heard), server.statuses) == (1, [])


def test_a_monitor_reports_once_in_five_seconds_for_its_child(server):
    code = """if True:
        import time, traineta
        with traineta.Tracker(max_steps=70) as eta:
            for _ in eta.train(range(70)): time.sleep(0.1)
    """
    assert traineta("run", "--quiet", "--", sys.executable, "-c", code).stderr == ""
    assert [percent == 100 for percent, _ in progress(server)] == [False, True]


@pytest.mark.framework
@pytest.mark.usefixtures("often")
def test_transformers_does_not_overwrite_the_reports(server, tmp_path):
    import torch
    import transformers

    from traineta.integrations.transformers import ETA

    class Model(torch.nn.Linear):
        def forward(self, pixels, labels):
            time.sleep(0.05)
            return {"loss": torch.nn.functional.cross_entropy(super().forward(pixels), labels)}

    rows = [{"pixels": pixels, "labels": label} for pixels, label in zip(*digits(), strict=True)]
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=20, logging_steps=2, save_strategy="no"
    )
    trainer = transformers.Trainer(Model(64, 10), arguments, train_dataset=rows, callbacks=[ETA()])
    before = list(map(type, trainer.callback_handler.callbacks))
    assert transformers.integrations.KubeflowCallback in before
    trainer.train()
    assert set(map(type, trainer.callback_handler.callbacks)) == set(before)
    names = [{metric["name"] for metric in it["metrics"]} for it in server.statuses]
    assert not any("total_steps" in it for it in names[1:])  # theirs says that training begins
    assert {"loss", "eta_low_s"} <= names[-1]


@pytest.mark.framework
def test_under_run_transformers_keeps_its_callback_and_sends_nothing(server, tmp_path, monkeypatch):
    monkeypatch.setenv("DISABLE_KUBEFLOW_INTEGRATION", "FALSE")
    code = """if True:
        import torch, transformers
        class Model(torch.nn.Linear):
            def forward(self, x): return {"loss": super().forward(x).sum()}
        arguments = transformers.TrainingArguments(
            max_steps=5, save_strategy="no", report_to="kubeflow"
        )
        trainer = transformers.Trainer(Model(2, 1), arguments, train_dataset=[{"x": torch.ones(2)}])
        trainer.train()
        print(trainer.callback_handler.callback_list)
    """
    done = traineta("run", "--quiet", "--", sys.executable, "-c", code, cwd=tmp_path)
    assert "KubeflowCallback" in done.stdout, done.stderr
    assert progress(server)[-1] == (100, 0)
    names = {metric["name"] for status in server.statuses for metric in status.get("metrics", [])}
    assert not names & {"total_steps", "train_loss"}
