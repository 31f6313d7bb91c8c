"""What systemd and launchd each need to run the daemon: a file, and commands."""

import os
import plistlib
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

Command = list[str]


@dataclass(frozen=True)
class Service:
    argv: list[str]
    env: dict[str, str]
    stop_seconds: int  # after these, the manager kills the daemon
    umask: int
    log: Path


class Systemd:
    _UNIT = "rota.service"
    _CONTROL = ("systemctl", "--user")

    def __init__(self) -> None:
        self.path = platformdirs.user_config_path("systemd") / "user" / self._UNIT
        # By its path, because the manager may not share this shell's XDG_CONFIG_HOME.
        self.register = [[*self._CONTROL, "enable", str(self.path)], [*self._CONTROL, "daemon-reload"]]
        self.start = [[*self._CONTROL, "start", self._UNIT]]
        self.stop = [[*self._CONTROL, "stop", self._UNIT]]
        # Without the user's id it needs a login session, which a shell from `su` lacks.
        self.outlive_logout = [["loginctl", "--no-ask-password", "enable-linger", str(os.getuid())]]
        self.remove = [*self.stop, [*self._CONTROL, "disable", self._UNIT]]

    def file(self, service: Service) -> bytes:
        program, *arguments = service.argv
        # `$$` is not undone in a program's path. The prefix `:` turns expansion off.
        words = [f":{program}" if any("$" in word for word in service.argv) else program, *arguments]
        lines = [
            "[Unit]",
            "Description=Rota: runs the Pi coding agent unattended",
            "",
            "[Service]",
            "Type=notify",
            "ExecStart=" + " ".join(map(self._word, words)),
            *(self._variable(name, value) for name, value in service.env.items()),
            f"UMask={service.umask:04o}",
            "Restart=on-failure",
            "RestartSec=5",
            "# Bad settings, which no restart mends.",
            f"RestartPreventExitStatus={os.EX_CONFIG}",
            "# The first start after an upgrade may download a runtime.",
            "TimeoutStartSec=30min",
            f"TimeoutStopSec={service.stop_seconds}",
            "# Rota ends its runs' processes itself, and spares those of `keep_processes`.",
            "KillMode=process",
            "# A run that is killed for its memory must not take the daemon with it.",
            "OOMPolicy=continue",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return os.fsencode("\n".join([*lines, ""]))

    def serves(self, home: Path) -> bool:
        return os.fsencode(self._variable("ROTA_HOME", str(home))) in self.path.read_bytes()

    def _variable(self, name: str, value: str) -> str:
        return f"Environment={self._word(f'{name}={value}')}"

    @staticmethod
    def _word(text: str) -> str:
        escapes: dict[str, str | int | None] = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%"}
        return f'"{text.translate(str.maketrans(escapes))}"'


class Launchd:
    _LABEL = "dev.rota.daemon"

    def __init__(self) -> None:
        self.path, domain = Path.home() / f"Library/LaunchAgents/{self._LABEL}.plist", f"gui/{os.getuid()}"
        self.register: list[Command] = []  # the file is enough
        self.stop = self.remove = [["launchctl", "bootout", f"{domain}/{self._LABEL}"]]
        self.start = [["launchctl", "bootstrap", domain, str(self.path)]]
        self.outlive_logout: list[Command] = []  # an agent cannot

    def file(self, service: Service) -> bytes:
        return plistlib.dumps(
            {
                "Label": self._LABEL,
                "ProgramArguments": service.argv,
                "EnvironmentVariables": service.env,
                "Umask": service.umask,
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "ExitTimeOut": service.stop_seconds,
                "ProcessType": "Interactive",  # any other kind has its runs' CPU and disk throttled
                "StandardErrorPath": str(service.log),
            }
        )

    def serves(self, home: Path) -> bool:
        return bool(plistlib.loads(self.path.read_bytes())["EnvironmentVariables"]["ROTA_HOME"] == str(home))


def manager() -> Systemd | Launchd:
    return Launchd() if sys.platform == "darwin" else Systemd()
