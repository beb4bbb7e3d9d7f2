"""A real Slurm and a real PostgreSQL on loopback, each in a folder of its own."""

import contextlib
import getpass
import http.server
import json
import os
import platform
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

SEARCHED = os.pathsep.join(
    [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
)

SLURM_SETTINGS = """
ClusterName={name}
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={site}/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=bf_interval=1,bf_resolution=5,sched_interval=1,batch_sched_delay=0
MailProg=/bin/true
KillWait=2
{nodes}
PartitionName=main Nodes=ALL Default=YES
"""
ACCOUNTING_SETTINGS = """
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost={host}
AccountingStoragePort={port}
AccountingStoragePass={site}/munge.socket
AccountingStorageEnforce=limits
"""
SLURMDBD_SETTINGS = """
AuthInfo=socket={site}/munge.socket
CommunicationParameters=NoInAddrAny
DbdHost={host}
DbdPort={port}
SlurmUser={user}
PidFile={site}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database_port}
"""
# On a recent MariaDB this Slurm inherits each unset limit as 0, so all are set.
LAB_ACCOUNT = """
add qos brief MaxWall=5
add qos ample MaxWall=600 Flags=PartitionTimeLimit
add account lab
add user {user} account=lab MaxJobs=99 MaxSubmit=99 MaxWall=9-0 qos=normal,brief,ample \
 defaultqos=normal
"""
MARIADB_FLAGS = """
--no-defaults --user={user} --datadir={site}/mariadb --socket={site}/mariadb.socket
--bind-address=127.0.0.1 --port={database_port} --skip-grant-tables --innodb-log-file-size=8M
"""


def program(name):
    return shutil.which(name, path=SEARCHED)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _listens(host, port):
    with socket.socket() as client:
        return client.connect_ex((host, port)) == 0


def _until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "a server did not come up"
        time.sleep(0.1)


class Slurm:
    def __init__(self, settings, controller):
        self.environment, self.controller = {"SLURM_CONF": str(settings)}, controller

    def ask(self, *command):
        environment = os.environ | self.environment | {"SLURM_TIME_FORMAT": "%s"}
        done = subprocess.run(
            list(map(str, command)), env=environment, capture_output=True, text=True
        )
        return done.stdout.strip()

    def field(self, job, letter):
        return self.ask("squeue", "-h", "--states=all", "-j", job, "-o", f"%{letter}")

    def is_empty(self):
        return not self.ask("squeue", "-h")

    def cancel_all(self):
        self.ask("scancel", f"--user={getpass.getuser()}")


class _Site:
    """The daemons of one or more clusters, which share a folder and a munge key."""

    def __init__(self, undo):
        self._undo, self.folder = undo, Path(undo.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        self._log = undo.enter_context((self.folder / "log").open("w"))
        host = platform.node().split(".")[0]
        self._facts = {"site": self.folder, "host": host, "user": getpass.getuser()}
        (self.folder / "munge.key").touch(0o600)
        (self.folder / "munge.key").write_bytes(os.urandom(128))
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        flags = [f"--{flag}={self.folder}/munge.{suffix}" for flag, suffix in files.items()]
        self._start(program("munged"), "--foreground", "--force", *flags)
        _until((self.folder / "munge.socket").exists)

    def start_accounting(self):
        """Starts slurmdbd on a MariaDB. Returns the settings by which a cluster joins it."""
        facts = self._facts | {"port": free_port(), "database_port": free_port()}
        (self.folder / "mariadb").mkdir()
        flags = MARIADB_FLAGS.format(**facts).split()
        self._start(program("mariadbd"), *flags)
        _until((self.folder / "mariadb.socket").exists)
        (self.folder / "slurmdbd.conf").touch(0o600)
        (self.folder / "slurmdbd.conf").write_text(SLURMDBD_SETTINGS.format(**facts))
        self._start(program("slurmdbd"), "-D", SLURM_CONF=str(self.folder / "slurm.conf"))
        _until(lambda: _listens(facts["host"], facts["port"]))
        return ACCOUNTING_SETTINGS.format(**facts)

    def start_cluster(self, name, nodes, cpus, more="", inside=lambda node, *command: command):
        folder, names = self.folder / name, [f"n{n + 1}" for n in range(nodes)]
        folder.mkdir()
        line = f"NodeHostname={self._facts['host']} NodeAddr=127.0.0.1 CPUs={cpus}"
        lines = "\n".join(f"NodeName={node} Port={free_port()} {line}" for node in names)
        facts = {"name": name, "folder": folder, "port": free_port(), "nodes": lines}
        settings = folder / "slurm.conf"
        settings.write_text(SLURM_SETTINGS.format(**self._facts, **facts) + more)
        cluster = Slurm(settings, self._start(program("slurmctld"), "-D", SLURM_CONF=str(settings)))
        for node in names:
            (folder / node).mkdir()
            command = inside(node, program("slurmd"), "-D", "-N", node)
            self._start(*command, SLURM_CONF=str(settings))
        _until(lambda: cluster.ask("sinfo", "-h", "-p", "main", "-o", "%t %D") == f"idle {nodes}")
        self._undo.callback(_until, cluster.is_empty)
        self._undo.callback(cluster.cancel_all)
        return cluster

    def _start(self, *command, **variables):
        streams = {"stdout": self._log, "stderr": self._log}
        daemon = subprocess.Popen(command, env=os.environ | variables, **streams)
        self._undo.callback(daemon.wait)
        self._undo.callback(daemon.terminate)
        return daemon


@contextlib.contextmanager
def slurm(nodes, cpus, inside=lambda node, *command: command):
    """`inside` may put a node's daemon, and so its jobs, into a control group."""
    with contextlib.ExitStack() as undo:
        yield _Site(undo).start_cluster("rig", nodes, cpus, inside=inside)


@contextlib.contextmanager
def two_clusters(near_partitions, far_partitions):
    """The clusters "near" and "far", with the accounting that QOS limits and --clusters need."""
    with contextlib.ExitStack() as undo:
        site = _Site(undo)
        accounting = site.start_accounting()
        near = site.start_cluster("near", 2, 4, accounting + near_partitions)
        far = site.start_cluster("far", 1, 4, accounting + far_partitions)
        for command in LAB_ACCOUNT.format(user=getpass.getuser()).strip().splitlines():
            near.ask("sacctmgr", "--immediate", *command.split())
        yield near, far


class Postgres:
    PASSWORD = "hunter2"

    def __init__(self, folder):
        self._folder, self.port = folder, free_port()
        self._as = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses root
        if self._as:
            shutil.chown(folder, **self._as)
        (folder / "password").write_text(self.PASSWORD)
        self._run("initdb", "-D", "data", "-U", "lab", "-A", "scram-sha-256", "--pwfile=password")

    def new_database(self):
        name = f"history_{os.urandom(4).hex()}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "lab", name)
        return f"postgresql://lab:{self.PASSWORD}@127.0.0.1:{self.port}/{name}"

    def start(self):
        options = f"-p {self.port} -k {self._folder} -h 127.0.0.1"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "start")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "fast", "stop")

    def _run(self, name, *arguments):
        environment = os.environ | {"PGPASSWORD": self.PASSWORD}
        where = {"cwd": self._folder, "env": environment, "stdout": subprocess.DEVNULL}
        subprocess.run([program(name), *arguments], check=True, **where, **self._as)


@contextlib.contextmanager
def mlflow_server(folder):
    """Its URL."""
    port, store = free_port(), f"sqlite:///{folder}/server.db"
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        f"--backend-store-uri={store}",
        "--workers=1",
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    variables = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen(
        [*command, "--host=127.0.0.1", f"--port={port}"], cwd=folder, env=variables, **quiet
    ) as server:
        try:
            _until(lambda: _listens("127.0.0.1", port))
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@contextlib.contextmanager
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


class Receiver(http.server.ThreadingHTTPServer):
    """Keeps the JSON that is posted to it. With `hangs`, it never answers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Posts)
        self.messages, self.headers, self.status, self.hangs = [], [], 200, False
        self.is_closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/hook/s3cret"

    @property
    def events(self):
        return [it["event"] for it in self.messages]


class _Posts(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.headers.append(self.headers)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.messages.append(json.loads(body))
        if self.server.hangs:
            self.server.is_closing.wait()
            return
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.is_closing.set()
            server.shutdown()
