"""Hosts on one machine: network namespaces that this process makes, joined by veth pairs to a bridge in another."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.netbuilder.distributed.launching import launch

HEAD = "10.77.0.254"  # where mpiexec runs
OVER_VETH = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "eth0"}


def _require_rights():
    if missing := [tool for tool in ("ip", "nsenter", "unshare") if not shutil.which(tool)]:
        pytest.skip(f"network namespaces need {', '.join(missing)}, from iproute2 and util-linux")
    trial = "ip link add hub type bridge && ip link add one type veth peer name other"
    tried = subprocess.run(["unshare", "--net", "--uts", "sh", "-c", trial], capture_output=True, text=True)
    if tried.returncode:
        pytest.skip(f"this user may not make network namespaces and veth pairs: {tried.stderr.strip()}")


class _Namespace:
    """It lasts as long as its `cat`, which ends with this process at the latest."""

    def __init__(self, stack):
        command = ["unshare", "--net", "--uts", "sh", "-c", "readlink /proc/self/ns/net; exec cat"]
        holder = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.pid, self._name = holder.pid, holder.stdout.readline().decode().strip()
        assert self._name.startswith("net:") and self._name != os.readlink("/proc/self/ns/net")
        self.enter = ["nsenter", f"--target={self.pid}", "--net", "--uts"]
        stack.callback(self._end_guests)

    def run(self, *commands):
        subprocess.run([*self.enter, "sh", "-ec", "\n".join(commands)], check=True)

    def guests(self):
        """The processes that a job has left here."""
        found = []
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(path / "ns" / "net") == self._name and int(path.name) != self.pid:
                    found.append(int(path.name))
        return found

    def _end_guests(self):
        for pid in self.guests():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


class Cluster:
    def __init__(self, stack, folder, count):
        _require_rights()
        self._folder, self._head = folder, _Namespace(stack)
        self.hosts = {f"10.77.0.{number + 1}": _Namespace(stack) for number in range(count)}
        self._head.run("ip link add hub type bridge", f"ip addr add {HEAD}/24 dev hub", "ip link set hub up")
        self._head.run("ip link set lo up")
        for number, (address, host) in enumerate(self.hosts.items()):
            self._head.run(
                f"ip link add to{number} type veth peer name eth0 netns {host.pid}",
                f"ip link set to{number} master hub up",
            )
            host.run(f"echo host{number} >/proc/sys/kernel/hostname", f"ip addr add {address}/24 dev eth0")
            host.run("ip link set lo up", "ip link set eth0 up")
        cases = "".join(
            f'{address}) exec {" ".join(host.enter)} sh -c "$*";;\n' for address, host in self.hosts.items()
        )
        (folder / "rsh").write_text(f"#!/bin/sh\nhost=$1; shift\ncase $host in\n{cases}esac\n")
        (folder / "rsh").chmod(0o700)

    def cutting(self, number):
        """The command that takes a host's link down at the bridge."""
        return [*self._head.enter, "ip", "link", "set", f"to{number}", "down"]

    def mend(self, number):
        self._head.run(f"ip link set to{number} up")

    def launch(self, ranks, *arguments):
        """One rank on each of the first hosts."""
        hosts = ",".join(list(self.hosts)[:ranks])
        options = ["-launcher", "rsh", "-launcher-exec", self._folder / "rsh", "-localhost", HEAD, "-hosts", hosts]
        return launch(
            ranks, *arguments, transport=OVER_VETH, cwd=self._folder, within=self._head.enter, options=options
        )
