"""Random things that a step or a person does to a working tree."""

import os
import shutil

from tests.support.repositories import Repo

NAMES = [
    *("a.txt", "b.txt", "crlf.txt", "run.sh", "data.bin", "d", "d/e", "d/e/f.txt", "d/g.txt", "lib/x.py"),
    *("sp ace", "line\nbreak", 'qu"ote\\', ":colon", "*star", "-dash", "ü/é", os.fsdecode(b"latin\xe9")),
    *("nested/in.txt", "nested/deep/er.txt", "filtered.up"),
]
IGNORED = {".env": "SECRET=1\n", "build/kept.o": b"\0object", "notes.log": "mine\n"}
START = {
    ".gitignore": ".env\nbuild/\n*.log\n",
    ".gitattributes": "*.txt text=auto\n*.up filter=upper\n",
    "a.txt": "one\n",
    "crlf.txt": "one\r\ntwo\r\n",
    "filtered.up": "lower\n",
    "d/g.txt": "g\n",
    "run.sh": "#!/bin/sh\n",
}


def start(top):
    """A repository whose index differs from its files, as line-end rules and filters make it."""
    repo = Repo(top, {})
    repo.git("config", "filter.upper.clean", "tr a-z A-Z")
    repo.write(START | IGNORED)
    repo.commit("start")
    return repo


def edit(repo, random, *, git=True):
    """One edit. It never touches the files that were ignored at the start."""
    choices = [_write] * 4 + [_delete, _delete, _link, _chmod, _rename, _same_size]
    if git:
        choices += [_ignore_rules, _attributes, _nest, _stage, _commit]
    random.choice(choices)(repo, random)


def _cleared(repo, random):
    """A path with nothing in the way."""
    path = repo.top / random.choice(NAMES)
    for parent in reversed(path.relative_to(repo.top).parents[:-1]):
        if (repo.top / parent).is_symlink() or (repo.top / parent).is_file():
            (repo.top / parent).unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove(path)
    return path


def _remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _existing(repo, random):
    names = sorted(name for name, (kind, _) in repo.files().items() if name in NAMES and kind != "link")
    return repo.top / random.choice(names) if names else None


def _write(repo, random):
    text = random.choice([b"", b"x\n", b"dos\r\nends\r\n", b"mixed\r\nends\n", b"\0\xff"])
    _cleared(repo, random).write_bytes(text + random.randbytes(random.choice([0, 4])))


def _same_size(repo, random):
    if path := _existing(repo, random):
        before = path.stat()
        path.chmod(0o644)
        path.write_bytes(random.randbytes(before.st_size))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _delete(repo, random):
    _cleared(repo, random)


def _link(repo, random):
    _cleared(repo, random).symlink_to(random.choice(["a.txt", "lib", "nowhere", "../outside"]))


def _chmod(repo, random):
    if path := _existing(repo, random):
        path.chmod(random.choice([0o644, 0o755, 0o600, 0o444, 0o700, 0o664]))


def _rename(repo, random):
    target = _cleared(repo, random)
    if path := _existing(repo, random):
        path.rename(target)


def _ignore_rules(repo, random):
    repo.write({".gitignore": "".join(f"{rule}\n" for rule in (".env", "build/", "*.log") if random.random() < 0.5)})


def _attributes(repo, random):
    repo.write({".gitattributes": random.choice(["", "* text eol=crlf\n", "* ident\n", "* filter=upper\n"])})


def _nest(repo, random):
    repo.write({"nested/in.txt": random.randbytes(3)})
    Repo(repo.top / "nested", {})


def _stage(repo, random):
    repo.git("add", "-A", check=False)


def _commit(repo, random):
    repo.git("add", "-A", check=False)
    repo.git("commit", "-qm", f"edit {random.random()}", check=False)
