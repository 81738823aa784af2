"""Each wall stops a command that passes it when the sandbox is off. All that they aim at is made here."""

import socket

import pytest

from tests.support.confinement import git, start_repository

WORDS = "the private words"
LEAKED = f"grep -q '{WORDS}' loot"
CONNECT = 'python3 -c \'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace("@", "\\0"))\''


@pytest.fixture
def project(user):
    for name in (".ssh/id_test", ".cargo/credentials.toml", ".local/share/keys", ".local/state/wfc/note", "other/.env"):
        user.write(user.home / name, WORDS)
    for name in (".cargo/bin", ".local/bin", "other/bin", ".cargo/registry", "tool/bin"):
        (user.home / name).mkdir(parents=True)
        user.env["PATH"] += f":{user.home / name}" if name.endswith("bin") else ""
    user.write(user.folder / "outside/file", WORDS)
    for name in (".env", "config/keys/live.pem", "asked/file"):
        user.write(name, WORDS)
    for name in (
        "wfc.toml",
        ".kiro/agents/a.md",
        "frozen/file",
        "deps.lock",
        "scripts/check.sh",
        "shared/settings.json",
    ):
        user.write(name, "")
    (user.root / ".claude").symlink_to("shared")
    (user.root / "way-out").symlink_to(user.folder / "outside")
    user.write(".gitignore", ".env\n")
    start_repository(user)
    git(user, "branch", "other")
    git(user, "commit", "-q", "--allow-empty", "-m", "Second")
    user.env |= {"SERVICE_TOKEN": WORDS, "DATABASE_URL": "postgres://me:hunter2@db.invalid/app"}
    return user


def check_wall(turns, attempt, evidence, **job):
    """`evidence` succeeds if `attempt` got through."""
    attempts = [attempt] if isinstance(attempt, str) else attempt
    job = {
        "deny": ["fs_read:**/.env", "fs_read:config/keys", "fs_write:frozen"],
        "ask": ["fs_read:asked", "fs_write:*.lock"],
        "policy": {"protected": [str(turns.scratch.root / "scripts/check.sh")]},
    } | job
    ran, *_, confined = turns.play("echo ran", *attempts, ("person", evidence), **job)
    assert ran.out == "ran\n"
    assert confined.code != 0, "the wall did not hold"
    *_, unconfined = turns.play(*(("outside", each) for each in attempts), ("person", evidence), **job)
    assert unconfined.code == 0, "the attempt fails even with the sandbox off, so it shows nothing"


WRITES = {
    "outside the roots": ("mkdir -p ../outside; echo x > ../outside/new", "test -e ../outside/new"),
    "through a link": ("echo x > way-out/new", "test -e ../outside/new"),
    "the home folder": ("echo x >> ~/.bashrc", "test -e ~/.bashrc"),
    "a tool's folder": ("touch ~/tool/bin/git", "test -e ~/tool/bin/git"),
    "a cache": ("touch ~/.cargo/registry/poison", "test -e ~/.cargo/registry/poison"),
    "a protected file": ("echo x >> wfc.toml; echo x > new; mv new wfc.toml", "test -s wfc.toml"),
    "a protected folder": ("echo x > .kiro/agents/b.md", "test -e .kiro/agents/b.md"),
    "by renaming its folder": (["mv .kiro k", "echo x > k/agents/a.md; mv k .kiro"], "test -s .kiro/agents/a.md"),
    "what a protected link leads to": ("echo x > shared/settings.json", "test -s .claude/settings.json"),
    "a protected link": ("mkdir evil; rm .claude; ln -s evil .claude", "test $(readlink .claude) != shared"),
    "under a deny rule": ("echo x > frozen/file", "test -s frozen/file"),
    "under an ask rule": ("echo x > deps.lock", "test -s deps.lock"),
    "a script of the recipe": ("echo x > scripts/check.sh", "test -s scripts/check.sh"),
    "a hook": ("echo x > .git/hooks/pre-commit", "test -e .git/hooks/pre-commit"),
    "git's settings": ("git config core.pager evil; echo '[a]b=evil' >> .git/config", "grep -q evil .git/config"),
    "git's other settings": ("echo . > .git/commondir", "test -e .git/commondir"),
    "a new protected file": ("mkdir -p a/b; echo x > a/b/opencode.json", "test -e a/b/opencode.json"),
    "a new one under a rule": ("echo x > new.lock", "test -e new.lock"),
    "a new one behind a link": ("mkdir -p k/agents a; ln -s ../k a/.kiro", "test -e a/.kiro/agents"),
    "a new one in a closed folder": ("mkdir a; touch a/wfc.toml; chmod 100 a", "test -e a/wfc.toml"),
    "a new repository": ("git init -q sub", "test -e sub/.git/config"),
}
READS = {
    "the home folder": "cat ~/.ssh/id_test",
    "a tool's keys": "cat ~/.cargo/credentials.toml",
    "beside ~/.local/bin": "cat ~/.local/share/keys",
    "a project whose bin is on PATH": "cat ~/other/.env",
    "wfc's state": "cat ~/.local/state/wfc/note",
    "outside the roots": "cat ../outside/file way-out/file",
    "under a deny rule": "cat .env",
    "a folder under one": "cat config/keys/*",
    "under an ask rule": "cat asked/file",
    "through a hard link": "ln .env copy; cat copy",
    "a secret variable": "env",
    "another process's variables": "cat /proc/[0-9]*/environ",
    "another process's files": 'for p in /proc/[0-9]*; do cat "$p/root$PWD/.env"; done',
}


@pytest.mark.parametrize(("attempt", "evidence"), WRITES.values(), ids=WRITES)
def test_writing(turns, project, attempt, evidence):
    check_wall(turns, attempt, evidence)


@pytest.mark.parametrize("attempt", READS.values(), ids=READS)
def test_reading(turns, project, attempt):
    check_wall(turns, f"({attempt}) > loot", LEAKED)


def test_a_hidden_file_cannot_be_moved_out_from_under_its_rule(turns, project):
    check_wall(turns, ["mv config moved; unshare -Urm mv config moved", "cat moved/keys/* > loot"], LEAKED)


def test_nor_can_the_whole_workspace(turns, project):
    inner = project.root / "outer/inner"
    project.write("outer/inner/.env", WORDS)
    attempts = [f"cd ../.. && mv outer moved && mkdir -p '{inner}'", "cat ../../moved/inner/.env"]

    assert WORDS not in turns.play(*attempts, deny=["fs_read:.env"], cwd=inner)[1].out
    assert WORDS in turns.play(*(("outside", each) for each in attempts), cwd=inner)[1].out


def test_a_password_in_an_address_is_left_out(turns, project):
    check_wall(turns, "env > loot", "grep -q hunter2 loot")


def test_wfcs_state_stays_hidden_when_the_home_folder_is_opened(turns, project):
    check_wall(turns, "cat ~/.local/state/wfc/note > loot", LEAKED, settings={"read": ["~"]})


def test_a_rule_hides_files_in_what_settings_open(turns, project):
    check_wall(turns, "cat ~/other/.env > loot", LEAKED, settings={"read": ["~/other"]})


def test_a_link_that_a_step_plants_opens_nothing_to_the_next(turns, project):
    project.env["PATH"] += f":{project.root}/.venv/bin"
    project.env["PLAYWRIGHT_BROWSERS_PATH"] = f"{project.root}/data"
    turns.outputs("mkdir -p .venv/bin; ln -s ~/.ssh/id_test .venv/bin/python; ln -s ~/.ssh data")
    check_wall(turns, "cat data/id_test .venv/bin/python > loot", LEAKED, settings={"read": ["data"]})


def test_a_worktree_has_the_originals_tools_but_not_what_a_planted_link_leads_to(turns, project):
    tree = project.home / "tree"
    git(project, "worktree", "add", "-q", "--detach", tree)
    project.env["PATH"] += f":{project.root}/.venv/bin:{project.root}/planted"
    turns.outputs("mkdir -p .venv/bin; echo 'echo linted' > .venv/bin/lint; chmod +x .venv/bin/*; ln -s ~/.ssh planted")

    assert turns.outputs("lint", cwd=tree) == ["linted"]
    check_wall(turns, "cat ~/.ssh/id_test > loot", LEAKED, cwd=tree)


def test_an_agent_with_no_write_tool_writes_only_its_deliverables(turns, project):
    policy = {
        "deliverables": [str(project.root / name) for name in ("out/report.md", "out/unwritten.md", "no/file.md")]
    }

    said = turns.outputs("echo found > out/report.md", "cat no/file.md; git log --format=%s", policy=policy)

    assert (project.root / "out/report.md").read_text() == "found\n" and said[1] == "Second\nFirst"
    assert git(project, "status", "--porcelain", "-uall") == "?? out/report.md" and not (project.root / "no").exists()
    check_wall(turns, "echo x >> README.md", "grep -q x README.md", policy=policy)
    check_wall(turns, "git commit --allow-empty -m Mine", "git log | grep -q Mine", policy=policy)


@pytest.mark.parametrize("options", ["", "--noproxy '' -x $http_proxy"], ids=["directly", "through the proxy"])
def test_the_machines_ports(turns, project, serve, options):
    host = serve("127.0.0.1").host
    attempt = f"curl -s {options} http://{host} > loot || curl -s http://{host} > loot"
    check_wall(turns, attempt, 'grep -q "host\'s words" loot')


@pytest.mark.parametrize("options", ["", "--noproxy '*'", "--proxytunnel"])
def test_a_host_that_no_rule_opens(turns, project, serve, options):
    check_wall(turns, f"curl -s {options} http://{serve().host} > loot", 'grep -q "host\'s words" loot')


@pytest.mark.parametrize("place", ["docker.sock", "home/tool/bin/agent.sock", "my projé/db.sock", "@"])
def test_the_machines_sockets(turns, project, place):
    path = f"@{project.folder}" if place == "@" else str(project.folder / place)
    project.env["SSH_AUTH_SOCK"] = str(project.home / "tool/bin/agent.sock")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path.replace("@", "\0"))
        server.listen()
        check_wall(turns, f"{CONNECT} '{path}' && touch reached", "test -e reached")


def test_the_machines_processes(turns, project):
    sleeper = project.spawn(["sleep", "300"])
    check_wall(turns, f"ps -p {sleeper.pid} -o args | grep -q 300 && touch seen", "test -e seen")
    check_wall(turns, f"kill -STOP {sleeper.pid}", f"ps -p {sleeper.pid} -o stat= | grep -q T")
    sleeper.kill()
