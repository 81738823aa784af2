"""Command lines such as coding agents write, in the order of one turn, each with something that it prints."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.confinement import link_programs, start_repository
from tests.support.scratch import TOOLS, need

SHELL = [
    ("ls -la", "README.md"),
    ("pwd && git status --short && git log --oneline -5", "First"),
    ("find . -type f -name '*.py' -not -path './.git/*' | sort | head -20", "./app/maths.py"),
    ('grep -rn "def " --include="*.py" app | wc -l', "1"),
    ("cat app/maths.py | sed -n '1,20p'", "return a + b"),
    ("head -n 5 README.md; echo '---'; tail -n 1 app/maths.py", "---"),
    ('for f in app/*.py; do echo "== $f"; wc -l < "$f"; done', "== app/maths.py"),
    ('i=0; while [ $i -lt 3 ]; do i=$((i+1)); done; echo "counted $i"', "counted 3"),
    ("ls missing 2>/dev/null || echo 'not there'", "not there"),
    ('if [ -f package.json ]; then echo "a node project"; else echo none; fi', "a node project"),
    (
        "mkdir -p docs/notes && cat > docs/notes/plan.md <<'EOF'\nIt's `$5`, \"quoted\".\nEOF\ncat docs/notes/*",
        "`$5`",
    ),
    ("NAME=world; cat <<EOF | tr a-z A-Z\nhello $NAME\nEOF", "HELLO WORLD"),
    ('tmp=$(mktemp -d) && echo scratch > "$tmp/f" && cat "$tmp/f" && rm -rf "$tmp"', "scratch"),
    ("echo 'kept between commands' > /tmp/notes.txt && wc -w /tmp/notes.txt", "3 /tmp/notes.txt"),
    ("cat /tmp/notes.txt", "kept between commands"),
    ("sed -i 's/one/uno/' README.md && git diff --stat", "1 file changed"),
    ("diff <(git show HEAD:README.md) README.md | grep '^>'", "> uno"),
    ("git ls-files -z | xargs -0 wc -c | sort -rn | awk 'NR==1 {print $2}'", "total"),
    ("printf '%s\\n' b a b | sort | uniq -c | sort -rn | cut -c1-20", "2 b"),
    ("cp -r app /tmp/app.bak && diff -r app /tmp/app.bak && echo same", "same"),
    ("tar czf /tmp/src.tgz app && tar tzf /tmp/src.tgz | sort", "app/maths.py"),
    (
        "printf '#!/usr/bin/env bash\\nset -eu\\necho \"ran $1\"\\n' > run.sh && chmod +x run.sh && ./run.sh it",
        "ran it",
    ),
    ("ln -sf app/maths.py current.py && readlink current.py && rm current.py", "app/maths.py"),
    ('check() { test -d "$1" && echo "$1 is a folder"; }; check app', "app is a folder"),
    ("case $(uname) in Linux|Darwin) echo unix ;; esac", "unix"),
    ('(cd app && ls) | tee /tmp/listing >/dev/null; echo "${PIPESTATUS[0]}: $(cat /tmp/listing)"', "maths.py"),
    ('timeout 0.2 sleep 30; echo "exit: $?"', "exit: 124"),
    ("echo 'to the error stream' > /dev/stderr; echo 'naïve ✓'", "naïve ✓"),
    ("make check 2>&1 | tail -5", "made the check"),
    ("echo 'int main(){return 7;}' > /tmp/a.c && cc -o /tmp/a /tmp/a.c && /tmp/a; echo \"code $?\"", "code 7"),
]
PYTHON = [
    ("which python && python --version", ".pyenv/shims/python"),
    ('python -c "import sys; print(sys.prefix)"', ".pyenv/versions"),
    ("python -m unittest discover -s tests -t . -v 2>&1 | tail -3", "OK"),
    (
        "python - <<'PY'\nimport json\njson.dump({'n': 3}, open('data.json', 'w'))\nprint('wrote')\nPY",
        "wrote",
    ),
    ("cat data.json | python -m json.tool", '"n": 3'),
    ("PYTHONPATH=. DEBUG=1 python -c 'from app.maths import add; print(add(20, 22))'", "42"),
    (
        "python -m venv --without-pip .venv && source .venv/bin/activate && python -c 'import sys; print(sys.prefix)'",
        ".venv",
    ),
    (".venv/bin/python -m compileall -q app && ls app/__pycache__", "maths."),
    ("python -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))'", "[1, 2]"),
    ("lint app", "linted by a tool from pipx"),
]
SERVERS = [
    ("nohup python -m http.server 8000 > /tmp/server.log 2>&1 &\necho $! > /tmp/server.pid; echo started", "started"),
    ("for i in $(seq 300); do curl -sf http://localhost:8000/README.md && break; sleep 0.1; done", "uno"),
    ("curl -s -o /dev/null -w '%{http_code}\\n' http://127.0.0.1:8000/missing", "404"),
    ("ps aux | grep '[h]ttp.server' | wc -l; grep -c GET /tmp/server.log", "1\n2"),
    (
        'pid=$(cat /tmp/server.pid); kill "$pid"; while kill -0 "$pid" 2>/dev/null; do sleep 0.1; done; echo gone',
        "gone",
    ),
    ("PORT=3000 npm run dev > /tmp/dev.log 2>&1 &", ""),
    ("curl -s --retry 60 --retry-delay 1 --retry-connrefused localhost:3000", "from the dev server"),
    ("node -e \"fetch('http://127.0.0.1:3000').then(r => r.text()).then(console.log)\"", "from the dev server"),
    ("pkill -f '^node server.js' && echo stopped", "stopped"),
]
NODE = [
    ("which node && node --version && npm --version", ".nvm/versions"),
    ("npm install --no-audit --no-fund --install-links ./vendor/pad 2>&1 | tail -3", "added 1 package"),
    ("npm test 2>&1 | tail -30", "pass 1"),
    ("npx --no-install pad 7", "007"),
    ("node -p \"require('./package.json').name\"", "sample"),
    ("rm -rf node_modules && npm ci --no-audit --no-fund --install-links 2>&1 | tail -1", "added 1 package"),
]
RUST = [
    ("which cargo && cargo --version", ".cargo/bin/cargo"),
    ("cd crate && cargo build 2>&1 | tail -3", "Finished"),
    ("cargo test --manifest-path crate/Cargo.toml 2>&1 | grep 'test result'", "1 passed"),
    ("cd crate && RUST_BACKTRACE=1 cargo run --quiet", "hello from Rust"),
]
GIT = [
    ("git checkout -b feature/notes 2>&1", "feature/notes"),
    ("git stash -q && git status --short README.md | wc -l && git stash pop -q && cat README.md", "0\nuno"),
    ("git add -A && git diff --cached --name-only", "docs/notes/plan.md"),
    ("git commit -m \"$(cat <<'EOF'\nAdd the notes\n\nThey say what's planned.\nEOF\n)\"", "Add the notes"),
    ("echo oops >> README.md && git checkout -- README.md && git status --short | wc -l", "0"),
    ("git log --format='%an: %s' main..HEAD && git diff main...HEAD --stat | tail -1", "Ada: Add the notes"),
    ("git init -q /tmp/trial && cd /tmp/trial && git commit -q --allow-empty -m Trial && git log --oneline", "Trial"),
]
LINES = [*SHELL, *PYTHON, *NODE, *SERVERS, *RUST, *GIT]

_PROJECT = {
    ".gitignore": "node_modules\n.venv\n__pycache__\ntarget\n",
    ".npmrc": "offline=true\n",
    "Makefile": "check:\n\t@echo made the check\n",
    "app/maths.py": "def add(a, b):\n    return a + b\n",
    "tests/__init__.py": "",
    "tests/test_maths.py": (
        "import unittest\nfrom app.maths import add\n\n"
        "class Add(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(add(1, 2), 3)\n"
    ),
    "package.json": {"name": "sample", "scripts": {"test": "node --test pad.test.js", "dev": "node server.js"}},
    "pad.test.js": "require('node:test')('pads', () => require('node:assert').equal(require('pad')(7), '007'))",
    "server.js": "require('http').createServer((_, r) => r.end('from the dev server')).listen(process.env.PORT)",
    "vendor/pad/package.json": {"name": "pad", "version": "1.0.0", "bin": "cli.js"},
    "vendor/pad/index.js": "module.exports = n => String(n).padStart(3, '0')",
    "vendor/pad/cli.js": "#!/usr/bin/env node\nconsole.log(require('.')(process.argv[2]))",
    "crate/Cargo.toml": '[package]\nname = "sample"\nversion = "0.1.0"\nedition = "2021"\n',
    "crate/src/main.rs": 'fn main() { println!("hello from Rust") }\n#[test]\nfn adds() { assert_eq!(1 + 2, 3) }\n',
}


def set_up(scratch):
    """The project, and real tools laid out under the home folder as pyenv, pipx, nvm and rustup have them."""
    for name, content in _PROJECT.items():
        scratch.write(name, content)
    start_repository(scratch)
    link_programs(scratch, "as", "cc", "gzip", "ld", "make", "which")
    folders = [*_install_python(scratch), _install_node(scratch.home), _install_rust(scratch.home)]
    scratch.env["PATH"] = os.pathsep.join([*map(str, folders), scratch.env["PATH"]])


def _install_python(scratch):
    home = scratch.home
    version, tool = home / ".pyenv/versions/3", home / ".local/share/pipx/venvs/lint"
    for folder, options in ((version, ["--copies"]), (tool, [])):
        subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", *options, folder], check=True)
    scratch.write(home / ".pyenv/version", "3")
    scripts = {
        home / ".pyenv/shims/python": '#!/bin/sh\nexec ~/.pyenv/versions/"$(cat ~/.pyenv/version)"/bin/python "$@"\n',
        tool / "bin/lint": f"#!{tool}/bin/python\nimport lint\n",
    }
    for path, text in scripts.items():
        scratch.write(path, text).chmod(0o755)
    scratch.write(next(tool.glob("lib/*/site-packages")) / "lint.py", "print('linted by a tool from pipx')")
    (home / ".local/bin").mkdir()
    (home / ".local/bin/lint").symlink_to(tool / "bin/lint")
    return home / ".pyenv/shims", home / ".local/bin"


def _install_node(home):
    prefix = home / ".nvm/versions/node/current"
    npm = need(shutil.which("npm"), "npm").resolve().parents[1]
    shutil.copytree(npm, prefix / "lib/node_modules/npm", symlinks=True)
    (prefix / "bin").mkdir()
    shutil.copy(need(shutil.which("node"), "node"), prefix / "bin")
    for name in ("npm", "npx"):
        (prefix / "bin" / name).symlink_to(f"../lib/node_modules/npm/bin/{name}-cli.js")
    return prefix / "bin"


def _install_rust(home):
    toolchain, programs = home / ".rustup/toolchains/stable", home / ".cargo/bin"
    for folder in (toolchain / "bin", programs):
        folder.mkdir(parents=True)
    for name in ("cargo", "rustc", "rustdoc"):
        shutil.copy(need(_SYSROOT and _SYSROOT / "bin" / name, ".ci/install-sandbox"), toolchain / "bin")
        (programs / name).write_text(f'#!/bin/sh\nexec ~/.rustup/toolchains/stable/bin/{name} "$@"\n')
        (programs / name).chmod(0o755)
    shutil.copytree(_SYSROOT / "lib", toolchain / "lib", symlinks=True)
    return programs


def _find_sysroot():
    rustc = shutil.which("rustc", path=TOOLS / "rust/bin") or shutil.which("rustc")
    printed = rustc and subprocess.run([rustc, "--print", "sysroot"], capture_output=True, text=True).stdout.strip()
    return Path(printed) if printed else None


_SYSROOT = _find_sysroot()  # Before a test's own home folder hides rustup's.
