"""A private Mosquitto and a private PostgreSQL on loopback, which can be killed and restarted."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)


def wait_until(condition, seconds=30, pause=0.02):
    ends = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > ends:
            raise TimeoutError(f"Still waiting after {seconds} s.")
        time.sleep(pause)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def self_signed(folder, name):
    """Make a certificate for 127.0.0.1, and return its path and its key's."""
    request = f"openssl req -x509 -newkey ed25519 -nodes -keyout {name}.key -out {name}.crt "
    request += f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    return folder / f"{name}.crt", folder / f"{name}.key"


class Server:
    """A program with a port and a folder of its own."""

    def __init__(self, **options):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="edgenir-"))
        self.options, self.command, self.process = options, [], None

    def __enter__(self):
        self.start()
        wait_until(self.answers)
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("a") as log:
            command = list(map(str, self.command))
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.options)

    def answers(self):
        if self.process.poll() is not None:
            raise RuntimeError((self.folder / "log").read_text())
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def kill(self):
        self.process.kill()
        self.process.wait()


class Mosquitto(Server):
    """It keeps nothing on disk, so a restart loses every retained message."""

    def __init__(self, settings="allow_anonymous true\nset_tcp_nodelay true"):
        super().__init__()
        file = self.folder / "mosquitto.conf"
        file.write_text(f"user root\nlistener {self.port} 127.0.0.1\n{settings}\n")
        self.command, self.url = [MOSQUITTO, "-c", file], f"mqtt://127.0.0.1:{self.port}"


class Postgres(Server):
    """A new cluster, with PostgreSQL's default settings."""

    def __init__(self):
        super().__init__()
        self.options = {"cwd": self.folder}
        if os.geteuid() == 0:  # it refuses to run as root
            self.options["user"] = "postgres"
            shutil.chown(self.folder, "postgres")
        data = self.folder / "data"
        settings = ["--no-sync", "--auth=trust", "--username=hub", "--encoding=UTF8", "--no-locale"]
        initdb = [POSTGRES.with_name("initdb"), *settings, data]
        subprocess.run(initdb, check=True, capture_output=True, **self.options)
        self.command = [POSTGRES, "-D", data, "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        self.url = f"postgresql://hub@127.0.0.1:{self.port}/postgres"

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGQUIT)  # so that it frees its shared memory
        self.process.wait()
        shutil.rmtree(self.folder)

    def answers(self):
        import psycopg

        with suppress(psycopg.OperationalError):
            return super().answers() and not psycopg.connect(self.url).close()

    def new_database(self):
        import psycopg

        name = f"hub_{os.urandom(4).hex()}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url.removesuffix("postgres") + name

    def children(self):
        pid = self.process.pid
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))

    def kill(self):
        self.process.send_signal(signal.SIGSTOP)  # so that it starts no other child
        children = self.children()
        for child in children:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        super().kill()
        wait_until(lambda: not any(map(_is_running, children)))


def _is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
