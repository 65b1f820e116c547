"""A network with nothing but loopback, for the daemons of a test's cluster. It needs root."""

import ctypes
import os
import secrets
import shutil
import subprocess

import pytest


class Namespace:
    def __init__(self, folder):
        self.name, self.folder, self._hosts = f"fedsiege-{secrets.token_hex(4)}", folder, []

    def __enter__(self):
        if os.getuid() or not shutil.which("ip"):
            pytest.skip("needs root and iproute2, for a network namespace")
        if subprocess.run(["ip", "netns", "add", self.name], check=False).returncode:
            pytest.skip("cannot make a network namespace")
        subprocess.run(["ip", "-netns", self.name, "link", "set", "lo", "up"], check=True)
        return self

    def __exit__(self, *error):
        for host in self._hosts:
            host.kill()
            host.wait()
        subprocess.run(["ip", "netns", "delete", self.name], check=True)

    def command(self, *words):
        return ["nsenter", f"--net=/run/netns/{self.name}", *map(str, words)]

    def host(self, *words, env, empty=()):
        """Start a program that sees only its own descendants, which all end if it is killed.

        It has mounts of its own too, in which the folders in `empty` are new ones.
        """
        alone = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"
        script = "".join(f"mount -t tmpfs tmpfs '{path}' && " for path in empty) + '"$@"; exit'
        command = self.command(*alone, "bash", "-c", script, "host", *words)
        log = self.folder / f"host{len(self._hosts)}.log"
        with log.open("w") as output:
            host = subprocess.Popen(command, cwd=self.folder, env=env, stdout=output, stderr=output)
        host.log = log
        self._hosts.append(host)
        return host


def enter(name, then):
    """Move this process in: the `setup` of a command."""
    with open(f"/run/netns/{name}") as file:
        assert ctypes.CDLL(None).setns(file.fileno(), 0) == 0
    then()
