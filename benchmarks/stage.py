"""Backends, a proxy, an etcd cluster and a client, as processes on loopback."""

import contextlib
import json
import os
import pathlib
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request

import runs

Process = subprocess.Popen[str]
Config = dict[str, object]


def target_of(addresses: list[str]) -> str:
    return "ipv4:" + ",".join(addresses)


class Stage(contextlib.ExitStack):
    """One run. Its processes are killed when it is left."""

    def __init__(self, programs: pathlib.Path) -> None:
        super().__init__()
        self.programs = programs
        self.folder = self.enter_context(tempfile.TemporaryDirectory())
        self.started = 0.0

    def reserve(self) -> str:
        """An address that refuses connections, except while a server has it."""
        holder = self.enter_context(socket.socket())
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return f"127.0.0.1:{holder.getsockname()[1]}"

    def spawn(self, *command: object) -> Process:
        process = self.enter_context(
            subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self.enter_context(open(f"{self.folder}/log", "a")),
                text=True,
            )
        )
        self.callback(process.kill)
        return process

    def backend(self, address: str, *next_hop: str) -> Process:
        process = self.spawn(self.programs / "fleet_backend", address, *next_hop)
        set_mood(process, "healthy")
        return process

    def reach(self, server: str, route: str) -> str:
        """The address at which a client reaches `server` by that route."""
        if route == "direct":
            return server
        return self.nginx(server) if route == "nginx" else self.haproxy(server)

    def haproxy(self, upstream: str) -> str:
        address = self.reserve()
        config = pathlib.Path(self.folder, "haproxy.conf")
        config.write_text(
            f"""global
              maxconn 400
              nbthread 1
            listen grpc
              mode http
              retries 0
              timeout connect 5s
              timeout client 5m
              timeout server 5m
              bind {address} proto h2
              server only {upstream} proto h2\n"""
        )
        self.spawn(os.environ["GRPC_RETRY_HAPROXY"], "-db", "-q", "-f", config)
        return once_listening(address)

    def nginx(self, upstream: str) -> str:
        address = self.reserve()
        paths = "client_body proxy fastcgi uwsgi scgi".split()
        pathlib.Path(self.folder, "nginx.conf").write_text(
            f"""daemon off; master_process off; pid nginx.pid;
            events {{ worker_connections 4096; }}
            http {{
              access_log off;
              {"".join(f"{path}_temp_path {path};" for path in paths)}
              server {{
                listen {address} http2;
                location / {{ grpc_pass grpc://{upstream}; }}
              }}
            }}"""
        )
        nginx = os.environ["GRPC_RETRY_NGINX"]
        self.spawn(nginx, "-p", self.folder, "-c", "nginx.conf", "-e", "log")
        return once_listening(address)

    def etcd_cluster(self) -> list[tuple[str, Process]]:
        """Three members and their addresses, with the leader first."""
        clients, peers = ([self.reserve() for _ in range(3)] for _ in range(2))
        cluster = ",".join(f"m{n}=http://{peer}" for n, peer in enumerate(peers))
        members = [
            self.spawn(
                os.environ["GRPC_RETRY_ETCD"],
                f"--name=m{n}",
                f"--data-dir={self.folder}/m{n}",
                f"--listen-client-urls=http://{client}",
                f"--advertise-client-urls=http://{client}",
                f"--listen-peer-urls=http://{peer}",
                f"--initial-advertise-peer-urls=http://{peer}",
                f"--initial-cluster={cluster}",
            )
            for n, (client, peer) in enumerate(zip(clients, peers))
        ]
        for _ in range(100):
            time.sleep(0.2)
            with contextlib.suppress(OSError):
                leads = [is_leader(client) for client in clients]
                if any(leads):
                    order = sorted(range(3), key=lambda n: not leads[n])
                    return [(clients[n], members[n]) for n in order]
        raise SystemExit("etcd elected no leader")

    def client(self, contender: str, config: Config, **flags: object) -> Process:
        """Starts the calls, and the stage's clock."""
        flags.update(contender=contender, config=json.dumps(config))
        words = (f"--{name}={value}" for name, value in flags.items())
        process = self.spawn(self.programs / "fleet_client", *words)
        assert process.stdout is not None
        process.stdout.readline()
        self.started = time.monotonic()
        return process

    def finish(self, client: Process) -> runs.Run:
        text, _ = client.communicate(timeout=600)
        if client.returncode != 0:
            raise SystemExit(pathlib.Path(self.folder, "log").read_text()[-2000:])
        return runs.parse(text)

    def now(self) -> float:
        return time.monotonic() - self.started

    def wait_until(self, seconds: float) -> None:
        time.sleep(max(0, seconds - self.now()))


def once_listening(address: str) -> str:
    host, port = address.split(":")
    for _ in range(500):
        with contextlib.suppress(OSError), socket.create_connection((host, int(port))):
            return address
        time.sleep(0.01)
    raise SystemExit("the proxy did not start")


def is_leader(address: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{address}/metrics", timeout=5) as page:
        return b"etcd_server_is_leader 1" in page.read()


def set_mood(backend: Process, mood: str) -> tuple[int, int]:
    """Returns the backend's attempts and successes so far."""
    assert backend.stdin is not None and backend.stdout is not None
    print(mood, file=backend.stdin, flush=True)
    attempts, successes = map(int, backend.stdout.readline().split())
    return attempts, successes


def freeze(process: Process) -> None:
    process.send_signal(signal.SIGSTOP)


def crash(process: Process) -> None:
    process.kill()
    process.wait()


def drain(backend: Process) -> None:
    backend.communicate(timeout=30)
