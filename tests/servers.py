"""A real Slurm and a real PostgreSQL on loopback, each in a folder of its own."""

import contextlib
import getpass
import os
import platform
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

SEARCHED = os.pathsep.join(
    [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
)

SLURM_SETTINGS = """
ClusterName=rig
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=10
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


def program(name):
    return shutil.which(name, path=SEARCHED)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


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


@contextlib.contextmanager
def slurm(nodes, cpus, inside=lambda node, *command: command):
    """`inside` may put a node's daemon, and so its jobs, into a control group."""
    with contextlib.ExitStack() as undo:
        folder = Path(undo.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        settings, log = folder / "slurm.conf", undo.enter_context((folder / "log").open("w"))

        def start(*command):
            environment = os.environ | {"SLURM_CONF": str(settings)}
            daemon = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
            undo.callback(daemon.wait)
            undo.callback(daemon.terminate)
            return daemon

        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        flags = [f"--{flag}={folder}/munge.{suffix}" for flag, suffix in files.items()]
        start(program("munged"), "--foreground", "--force", *flags)
        _until((folder / "munge.socket").exists)

        host, names = platform.node().split(".")[0], [f"n{n + 1}" for n in range(nodes)]
        line = f"NodeHostname={host} NodeAddr=127.0.0.1 CPUs={cpus}"
        lines = "\n".join(f"NodeName={name} Port={free_port()} {line}" for name in names)
        facts = {"host": host, "port": free_port(), "user": getpass.getuser(), "nodes": lines}
        settings.write_text(SLURM_SETTINGS.format(folder=folder, **facts))
        cluster = Slurm(settings, start(program("slurmctld"), "-D"))
        for name in names:
            (folder / name).mkdir()
            start(*inside(name, program("slurmd"), "-D", "-N", name))
        _until(lambda: cluster.ask("sinfo", "-h", "-o", "%t %D") == f"idle {nodes}")
        undo.callback(_until, cluster.is_empty)
        undo.callback(cluster.ask, "scancel", "--partition=main")
        yield cluster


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
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
