"""The embedded Redis. It holds only wake-ups, so it keeps nothing on disk."""

import signal
import socket

from memfold.embedded.daemon import Daemon

_SOCKET = "redis.sock"
_SETTINGS = {
    "port": "0",
    "unixsocket": _SOCKET,
    "unixsocketperm": "700",
    "save": "",
    "appendonly": "no",
    "loglevel": "warning",
    "crash-log-enabled": "no",  # it would quote the command in hand
    "set-proc-title": "no",  # keeps the tag in the command line
}


class Redis(Daemon):
    name = "redis"
    program = "redis-server"
    stop_signal = signal.SIGTERM

    @property
    def url(self) -> str:
        return f"unix://{self.socket_dir / _SOCKET}"

    def arguments(self, tag: str) -> list[str]:
        settings = {"syslog-ident": tag, **_SETTINGS}
        return [word for name, value in settings.items() for word in (f"--{name}", value)]

    def answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(2)
            try:
                client.connect(str(self.socket_dir / _SOCKET))
                client.sendall(b"PING\r\n")
                return client.recv(16).startswith(b"+PONG")
            except OSError:
                return False

    def clear_leftovers(self) -> None:
        (self.folder / _SOCKET).unlink(missing_ok=True)
