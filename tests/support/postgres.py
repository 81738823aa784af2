"""A real Postgres server in a temporary folder, on a socket there, that asks for a password."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import psycopg

from tests.support.scratch import TOOLS, need

PASSWORD = "k3ep/th1s@secret"


class Server:
    def __init__(self, *, fsync=False):
        self._bin = need(TOOLS / "postgres/bin/postgres", "run .ci/install-postgres").resolve().parent
        # Not pytest's folder, which only its owner can enter and whose path may be too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="wfc-pg-"))
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
            self.folder.chmod(0o711)  # In a user namespace, root has no power over another's folder.
        (self.folder / "password").write_text(PASSWORD)
        self._run("initdb", "-U", "wfc", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N")
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.write(f"listen_addresses = ''\nunix_socket_directories = '{self.folder}'\nfsync = {fsync}\n")
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "--log=log")

    def stop(self, mode="fast"):
        """`immediate` is a crash, from which it recovers as it starts."""
        self._run("pg_ctl", "stop", f"--mode={mode}")

    def new_database(self):
        """The one database, emptied. Each further one would be hundreds of files to copy and remove."""
        url = f"postgresql://wfc:{quote(PASSWORD, safe='')}@/postgres?host={self.folder}"
        query(url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name ~ '^wfc'")
        query(url, "DROP SCHEMA IF EXISTS public, dbos CASCADE; CREATE SCHEMA public")
        return url

    def close(self):
        with contextlib.suppress(subprocess.CalledProcessError):  # A test that failed may have left it stopped.
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [self._bin / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, env={}, stdout=subprocess.DEVNULL, check=True)


def query(url, statement, *parameters):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None
