"""The account that a person logs in with. Making one skips NVIDIA's first-boot wizard."""

import getpass
import re
import secrets
import subprocess
import sys
from dataclasses import dataclass

from jetson import chroot
from jetson.errors import JetsonError
from jetson.scripts import PRIVATE_MOUNTS
from jetson.tree import Tree

USER_SCRIPT = "tools/l4t_create_default_user.sh"
_SERVICE_USER = "edgeage"
_PEOPLE = range(1000, 60000)  # user IDs
_SHORTEST_PASSWORD = 8


@dataclass(frozen=True)
class Login:
    user: str
    hostname: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", self.user):
            raise JetsonError(f"--user is {self.user!r}; expected up to 32 of a-z, 0-9, _ and -, a letter first.")
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", self.hostname):
            raise JetsonError(f"--hostname is {self.hostname!r}; expected up to 63 of a-z and 0-9, with - inside only.")

    def check_free(self, tree: Tree) -> None:
        user_id = self._user_id(tree)
        if self.user == _SERVICE_USER or (user_id is not None and user_id not in _PEOPLE):
            raise JetsonError(f"--user is {self.user!r}, which is a system account. Choose another name.")

    def create(self, tree: Tree, password: str) -> None:
        if not self._exists(tree):
            self._run_user_script(tree)
        chroot.run_inside(tree.root, ["chpasswd"], stdin=f"{self.user}:{password}\n".encode(errors="surrogateescape"))

    def _run_user_script(self, tree: Tree) -> None:
        # The script prints its password, shows it in `ps` and hashes it with MD5, so it never gets the real one.
        throwaway = secrets.token_hex()
        command = [f"./{USER_SCRIPT}", "-u", self.user, "-p", throwaway, "-n", self.hostname, "--accept-license"]
        ended = subprocess.run([*PRIVATE_MOUNTS, *command], cwd=tree.folder, capture_output=True, errors="replace")
        if ended.returncode:
            said = (ended.stdout + ended.stderr).replace(throwaway, "(hidden)")
            raise JetsonError(
                f"NVIDIA's {USER_SCRIPT} ended with status {ended.returncode}. Fix this, and retry:\n{said}"
            )

    def _exists(self, tree: Tree) -> bool:
        hostname = tree.root / "etc/hostname"  # the script writes it last
        return self._user_id(tree) is not None and hostname.exists() and hostname.read_text().strip() == self.hostname

    def _user_id(self, tree: Tree) -> int | None:
        accounts = (tree.root / "etc/passwd").read_text()
        found = re.search(rf"^{self.user}:[^:]*:(?P<id>\d+):", accounts, re.MULTILINE)
        return int(found["id"]) if found else None


def read_password(user: str) -> str:
    """From the terminal without echo, or else the first line of stdin."""
    if sys.stdin.isatty():
        password = getpass.getpass(f"Password for {user} on the board: ")
        if password != getpass.getpass("Again: "):
            raise JetsonError("The two passwords differ. Run it again.")
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    if len(password) < _SHORTEST_PASSWORD or not password.isprintable():
        raise JetsonError(
            f"The password is too short or has control characters; expected {_SHORTEST_PASSWORD} or more printable "
            "characters. There is no default: type one at the prompt, or pipe one in."
        )
    return password
