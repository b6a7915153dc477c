"""Machines made of Linux namespaces: each has its own network, processes, /tmp, home and sshd, and no route out."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.sweeps.support import wait_until

CHECKOUT = Path(__file__).parents[2]
OWN_NAMESPACES = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
ADDRESSES = {"laptop": "10.77.0.1", "head": "10.77.0.2", "worker": "10.77.0.3"}
LIBRARIES = "/srv"  # where the machines see this Python's packages
PYTHON = Path(sys.executable).resolve()

BOOT = """
hostname "$1"
mount --bind "$2" /mnt
mount --bind /mnt/tmp /tmp
mount --bind /mnt/passwd /etc/passwd
mount -t tmpfs none /dev/shm
mount -t tmpfs none /run
mkdir /run/sshd
ip link set lo up
touch /mnt/booted
until ip link set eth0 up 2>/dev/null; do sleep 0.1; done
ip address add "$3/24" dev eth0
/usr/sbin/sshd -D -f /mnt/sshd_config -E /mnt/sshd.log &
wait
"""
PASSWD = """root:*:0:0::/mnt/home:/bin/bash
sshd:*:99:99::/run/sshd:/bin/false
user1:*:2001:100::/home/user1:/bin/bash
user2:*:2002:100::/home/user2:/bin/bash
"""
SSHD = """
HostKey /mnt/key
AuthorizedKeysFile /mnt/key.pub
StrictModes no
PidFile none
"""
# In place of cluster.yaml's downloads: an environment of this Python's libraries, and the rlsweep that Ray has copied.
INSTALL = f"""
${{1:-{PYTHON}}} -m venv --without-pip ~/rlsweep/venv
cd ~/rlsweep/venv
printf '%s\\n' ~/rlsweep {LIBRARIES} 'import shim' > $(echo lib/*/site-packages)/paths.pth
cp ~/shim.py lib/*/site-packages
printf '#!%s/bin/python\\nfrom ray.scripts.scripts import main\\nmain()\\n' $PWD > bin/ray
printf '#!%s/bin/python\\nfrom sweeps.cli.app import main\\nmain()\\n' $PWD > bin/rlsweep
chmod +x bin/ray bin/rlsweep
"""


def call(*command):
    subprocess.run(list(map(str, command)), check=True)


def build_network(scratch):
    """In the caller's namespaces, which must be new ones."""
    call("hostname", "laptop")
    call("ip", "link", "set", "lo", "up")
    call("ip", "link", "add", "switch", "up", "type", "bridge")
    call("ip", "address", "add", f"{ADDRESSES['laptop']}/24", "dev", "switch")
    hosts = "127.0.0.1 localhost\n" + "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
    for name, text in {"hosts": hosts, "resolv.conf": "nameserver 127.0.0.1\n"}.items():
        (scratch / name).write_text(text)
        call("mount", "--bind", scratch / name, f"/etc/{name}")
    call("mount", "--bind", sysconfig.get_path("purelib"), LIBRARIES)
    call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", scratch / "key")


def rehearse(play):
    """Runs the program again in new namespaces, where it calls `play` with a scratch folder."""
    if os.getpid() == 1:  # of the new namespaces, in which every process ends with this one
        play(Path(sys.argv[1]))
        return
    if os.geteuid():
        sys.exit("Making namespaces needs root.")
    scratch, module = tempfile.mkdtemp(prefix="rehearsal-"), sys.modules["__main__"].__spec__.name
    if subprocess.run([*OWN_NAMESPACES, sys.executable, "-m", module, scratch, *sys.argv[1:]], cwd=CHECKOUT).returncode:
        sys.exit(f"Failed. The machines' disks and the logs are in {scratch}.")
    shutil.rmtree(scratch)


def furnish(home):
    home.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("shim.py"), home)
    (home / "install.sh").write_text(INSTALL)
    (home / ".bashrc").touch()


class Machine:
    def __init__(self, name, scratch):
        self.name, self.address, self.disk = name, ADDRESSES[name], scratch / name
        self.home, self.boots = self.disk / "home", 0
        furnish(self.home)
        (self.disk / "tmp").mkdir()
        for key in ("key", "key.pub"):
            shutil.copy(scratch / key, self.disk)
        (self.disk / "sshd_config").write_text(SSHD)
        (self.disk / "passwd").write_text(PASSWD)
        self.boot()

    def boot(self):
        self.boots += 1
        self.link = f"{self.name}{self.boots}"
        self.process = psutil.Popen([*OWN_NAMESPACES, "sh", "-ec", BOOT, "boot", self.name, self.disk, self.address])
        wait_until((self.disk / "booted").exists, 20)
        (self.disk / "booted").unlink()
        call("ip", "link", "add", self.link, "type", "veth", "peer", "name", "eth0", "netns", self.process.pid)
        call("ip", "link", "set", self.link, "master", "switch", "up")

    def entering(self):
        """Returns the words that run a command on this machine."""
        return ["nsenter", f"--target={self.process.children()[0].pid}", "--net", "--mount", "--uts", "--pid"]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def cut_link(self):
        """Both ends stay up, so packets vanish without a word to anyone."""
        call("ip", "link", "set", self.link, "nomaster")

    def mend_link(self):
        call("ip", "link", "set", self.link, "master", "switch")

    def runs(self, program):
        for each in self.process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if program in each.name() and each.status() != "zombie":
                    return True
        return False

    def started(self):
        """The runs of study/walk.py that have begun here."""
        log = self.home / f"started-on-{self.name}"
        return log.read_text().split() if log.exists() else []
