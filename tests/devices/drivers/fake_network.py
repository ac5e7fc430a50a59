"""Network instruments on loopback. Written from protocol descriptions, not recorded."""

import socket
import struct
import threading
from contextlib import suppress

import numpy as np


class Server:
    """Accepts one connection on each of its ports for each exchange."""

    silent = False
    plugged = True

    def __init__(self, ports):
        self.listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(ports)]
        self.ports = [listener.getsockname()[1] for listener in self.listeners]
        self.requests = []
        self._links = []
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                links = [listener.accept()[0] for listener in self.listeners]
                self._links += links
                if self.silent:
                    continue
                with suppress(OSError):
                    if self.plugged:
                        self.exchange(*links)
                    else:
                        links[0].recv(1)
                        reset = struct.pack("ii", 1, 0)
                        links[-1].setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset)
                for link in links:
                    link.close()

    def close(self):
        for link in self.listeners + self._links:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)
            link.close()


class FakeOpus(Server):
    wavenumbers = np.linspace(12000, 4000, 1001)

    def __init__(self):
        super().__init__(ports=1)
        self.uri = rf"opus://127.0.0.1:{self.ports[0]}?experiment=C:\My XPM\milk.xpm"
        self.values = np.linspace(0.4, 0.8, 1001)
        self.gap = "\n\r\n"
        self.overrides = {}
        self.command_mode = False

    def exchange(self, link):
        request = b""
        while not request.endswith(b"\r\n\r\n") and (piece := link.recv(4096)):
            request += piece
        self.requests.append(request)
        command = request.decode("cp1252").removeprefix("GET /OpusCommand.htm?").strip()
        words = command.replace("%20", " ").removeprefix("COMMAND_LINE ").split()
        reply = self.overrides.get(words[0]) or self.answer(words)
        link.sendall(reply.replace("|", self.gap).encode("cp1252"))

    def answer(self, words):
        match words:
            case ["GET_VERSION_EXTENDED"]:
                return "8.2 Build: 8, 2, 28 20190310\n"
            case ["DIAG_STATUS" | "TAKE_REFERENCE", *_]:
                return "OK|0\n"
            case ["REQUEST_MODE"]:
                self.command_mode = False
                return "OK\n"
            case ["MeasureSample", *_] if self.command_mode:
                return "OK|1\n"  # at once, with the number of a thread
            case ["MeasureSample", *_]:
                return 'OK|1\n"C:\\Data\\milk.0" 1\n654|0\n'
            case ["READ_FROM_FILE", "654"]:
                return 'OK|"C:\\Data\\milk.0" 1\n654\n'
            case ["READ_FROM_BLOCK", "AB" | "lgRefl"] | ["FILE_PARAMETERS"] | ["Unload", *_]:
                return "OK\n"
            case ["READ_FROM_BLOCK", _]:
                return "Block not found\n"
            case ["READ_DATA"]:
                values = "\n".join(map(str, self.values / 2))
                return f"OK|1001\n12000.0\n4000.0\n2\n{values}|OK\n"
            case ["READ_PARAMETER", "INS"]:
                return "OK|TANGO\n"
            case ["READ_PARAMETER", "SRN"]:
                return "OK|1234\n"
        return "Error in Opus Command Line Execution - ID: 2\n"


def neospectra_body(values, wavenumbers, status=0):
    arrays = np.zeros((2, 4096), "<i8")
    arrays[:, : len(values)] = np.rint([values * 2.0**33, wavenumbers * 2.0**30])
    return struct.pack("<II", status, len(values)) + arrays.tobytes()


class FakeNeoSpectra(Server):
    wavenumbers = np.linspace(4000, 7400, 4096)

    def __init__(self):
        super().__init__(ports=2)
        self.uri = f"neospectra://127.0.0.1:{self.ports[0]}?reply_port={self.ports[1]}&scan_ms=10"
        self.light = 1.0
        self.status = 0

    def exchange(self, requests, replies):
        with requests.makefile("rb") as stream:
            request = stream.read()  # no reply until the other side closes
        self.requests.append(request)
        body = {
            1: b"20117\0",
            4: bytes([self.status]),
            5: neospectra_body(self.light * np.ones(4096), self.wavenumbers, self.status),
        }[request[0]]
        replies.sendall(struct.pack("<I", len(body)) + body)
