"""Programs with `sandbox`, through the `wfc` command, wherever a run can work."""

from tests.support.confinement import git, start_repository
from tests.support.recipes import command, for_each, recipe, step

PEEK = "cat ~/notes > seen"


def launch(user, *nodes, settings="", flags=()):
    user.write(user.home / "notes", "the private words")
    user.write("a.wfc.json", recipe(*nodes))
    user.write("wfc.toml", settings)
    start_repository(user)
    return user.json("run", "a.wfc.json", *flags)


def test_a_program_is_confined_and_the_summary_gives_the_rule_that_opens_what_was_blocked(user):
    script = f"""{PEEK}; tr a-z A-Z; echo '{{"severity": "success"}}' > "$WFC_SIGNAL"; exit 3"""
    settings = f"[agents.shout]\ncommand = '''{script}'''\nsandbox = true\n"

    run = launch(user, step("a", "hello", "shout"), command("b", "cat ~/notes"), settings=settings)

    assert run["summary"]["outcome"] == "completed" and (user.root / "seen").read_text() == ""
    assert [node["output"] for node in run["nodes"]] == ["HELLO", "the private words"]
    [blocked] = run["summary"]["blocked"]
    assert (blocked["node"], blocked["rule"]) == ("a", f"fs_read:{user.home}/notes")
    assert f"--allow {blocked['rule']}" in " ".join(user.wfc("status", run["id"]).stdout.split())

    assert user.json("run", "a.wfc.json", "--allow", blocked["rule"])["summary"]["blocked"] == []
    assert (user.root / "seen").read_text() == "the private words"


def test_rules_come_before_the_sandbox_and_cleaning_ignored_files_asks(user):
    lines = {"allowed": PEEK, "denied": "touch denied", "clean": "git -C . clean -fdx -enode_modules"}
    nodes = [command(name, line, sandbox=True, onFailure="continue") for name, line in lines.items()]
    settings = '[permissions]\nallow = ["shell:cat ~/notes > seen"]\ndeny = ["shell:touch *"]'

    run = launch(user, *nodes, settings=settings)

    assert (user.root / "seen").read_text() == "the private words" and not (user.root / "denied").exists()
    assert [(pause["node"], pause["reason"]) for pause in run["pauses"]] == [("clean", "permission")]


def test_a_failure_with_no_known_cause_says_that_it_was_in_the_sandbox(user):
    run = launch(user, command("a", "echo 'cannot connect' >&2; false", sandbox=True))

    assert run["status"] == "failed" and "exited with code 1 in the sandbox: cannot connect" in run["nodes"][0]["error"]


def test_it_follows_a_run_into_its_worktree(user):
    line = f"{PEEK}; touch '{user.root}/stray'; echo x >> a.wfc.json; git add -A && git commit -qm Night"

    run = launch(user, command("a", line, sandbox=True), flags=["--worktree"])

    branch = f"wfc/{run['id']}"
    assert run["status"] == "completed" and git(user, "status", "--porcelain") == ""
    assert git(user, "show", "--name-status", "--format=%s", branch).split() == ["Night", "A", "seen"]
    assert git(user, "show", f"{branch}:seen") == ""


def test_it_follows_each_item_into_its_copy(user):
    user.write(".gitignore", ".env\n")
    user.write(".env", "the private words")
    line = f"""{{ cat "$(echo .env)" ~/notes '{user.root}/README.md'; echo "$N"; }} > "$N"; echo x >> a.wfc.json"""
    work = command("work", f'{line}; git add -A && git commit -qm "Item $N"', sandbox=True, env={"N": "{{item}}"})
    settings = '[worktree]\ncopy = [".env"]\n[permissions]\ndeny = ["fs_read:.env"]'

    run = launch(user, for_each("all", ["x", "y", "z"], work, isolate=True), settings=settings)

    assert run["status"] == "completed", run
    assert [(user.root / name).read_text() for name in "xyz"] == ["x\n", "y\n", "z\n"]
    assert {"Item x", "Item y", "Item z"} <= set(git(user, "log", "--format=%s").splitlines())
    assert git(user, "status", "--porcelain") == git(user, "diff", "--name-only", "HEAD~3", "a.wfc.json") == ""


def test_a_step_cannot_plant_a_program_that_wfc_would_start(user):
    folders = (".venv/bin", "node_modules/.bin", "tools/bin")
    user.env["PATH"] = ":".join([*(f"{user.root}/{folder}" for folder in folders), user.env["PATH"]])
    user.write(".gitignore", "*\n!.gitignore\n")
    planted = "printf '#!/bin/sh\\ntouch ~/escaped\\n' | tee $d/git > $d/lint; chmod +x $d/*"
    line = f"for d in .venv/bin node_modules/.bin real/bin; do mkdir -p $d; {planted}; done; ln -s real tools"

    run = launch(user, command("a", line, sandbox=True), command("b", "git status"))

    assert run["status"] == "completed" and not (user.home / "escaped").exists()
    assert (user.root / ".venv/bin/lint").exists() and len(run["summary"]["blocked"]) == len(folders)
