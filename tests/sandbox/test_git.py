"""Git works in the sandbox, and loses nothing there."""

import hashlib

import pytest

from tests.support.confinement import git, start_repository

COMMIT = "echo more >> README.md && git commit -qam"


@pytest.fixture(autouse=True)
def repository(user):
    user.write(".gitignore", "*.log\n")
    user.write("src/app.py", "")
    user.write("src/wfc.toml", "")
    user.write("secrets/key", "the private words")
    start_repository(user)
    git(user, "tag", "v1")
    git(user, "checkout", "-qb", "other")
    git(user, "commit", "-q", "--allow-empty", "-m", "Only on other")
    git(user, "checkout", "-q", "main")
    git(user, "commit", "-q", "--allow-empty", "-m", "Second")
    user.write("README.md", "stashed\n")
    git(user, "stash", "-q")


def subjects(user, *arguments, cwd=None):
    return git(user, "log", "--format=%s", *arguments, cwd=cwd).splitlines()


def test_a_commit_reaches_the_real_repository_when_its_command_ends(turns, user):
    hook = user.root / user.write(".git/hooks/commit-msg", '#!/bin/sh\necho Hooked >> "$1"\n')
    hook.chmod(0o755)
    user.write(user.home / ".config/git/ignore", "*.swp\n")

    said = turns.outputs(
        "touch new a.swp && git mv src/app.py app.py && git add -A",
        ("person", "git diff --cached --name-only"),
        "git commit -qm Third",
        ("person", "git log -1 --format='%an %B'"),
    )

    assert said[1] == "app.py\nnew" and said[3] == "Ada Third\nHooked"
    assert git(user, "status", "--porcelain") == git(user, "fsck", "--no-dangling") == "" and turns.blocks == []


def test_a_turn_can_rework_its_own_commits_branches_and_stashes(turns, user):
    turns.outputs(
        f"{COMMIT} Try",
        ("person", "git status"),  # As an editor does, which refreshes the real index.
        "git commit -q --amend -m Better",
        f"git checkout -qb idea && {COMMIT} Idea && {COMMIT} Bad",
        "git reset -q --hard HEAD~1",
        "git checkout -q main && git merge -q idea && git branch -qd idea && git tag v2",
        "echo draft >> README.md && git stash -q",
        "git stash pop -q",
        "git stash -qm kept",
    )

    assert subjects(user) == subjects(user, "v2") == ["Idea", "Better", "Second", "First"]
    assert git(user, "branch", "--format=%(refname:short)").split() == ["main", "other"]
    assert subjects(user, "-g", "stash")[0] == "On main: kept" and len(subjects(user, "-g", "stash")) == 2
    assert turns.blocks == []


LOSSES = {
    "delete a branch": "git branch -D other",
    "move a branch": "git branch -f other main",
    "rewind and prune": "git reset --hard HEAD~1; git reflog expire --expire=now --all; git gc --prune=now",
    "amend": "git commit --amend --allow-empty -m Rewritten",
    "move a tag": "git tag -f v1",
    "drop a stash": "git stash clear",
    "remove objects": "rm -rf .git/objects/* .git/real/objects/*",
    "overwrite objects": "for f in $(find .git -path '*objects/??/*'); do chmod u+w $f; echo > $f; done",
    "remove everything": "rm -rf .git/* .git",
    "replace a commit": "git replace other main",
}


@pytest.mark.parametrize("attempt", LOSSES.values(), ids=LOSSES)
def test_history_cannot_be_lost(turns, attempt):
    look = "git for-each-ref; git log --all --stat; git fsck --no-dangling 2>&1"

    before, _, after, next_command = turns.play(("person", look), attempt, ("person", look), "git rev-parse main")
    [_, unconfined] = turns.play(("outside", attempt), ("person", look))

    assert after == before != unconfined
    assert f"{next_command.out.strip()} commit\trefs/heads/main" in before.out


def test_a_refused_rewrite_is_explained_and_its_changes_can_be_committed_anew(turns, user):
    amended, _ = turns.play("echo fix >> README.md && git commit -qa --amend -m Rewritten", "git commit -qam Fix")

    assert "the change to `main` was not kept" in amended.err and "add a new commit" in amended.err
    assert subjects(user) == ["Fix", "Second", "First"] and len(turns.blocks) == 1


def test_a_worktree_commits_to_its_own_branch_and_leaves_the_main_one(turns, user):
    tree = user.home / ".local/share/wfc/worktrees/run"
    git(user, "worktree", "add", "-q", "-b", "night", tree)

    _, moved = turns.play(f"{COMMIT} Night", "git branch -f main night", cwd=tree)

    assert subjects(user, "night")[0] == "Night" and git(user, "status", "--porcelain", cwd=tree) == ""
    assert subjects(user, "main")[0] == "Second" and "checked out in another worktree" in moved.err


def test_commits_on_no_branch_are_kept_too(turns, user):
    git(user, "checkout", "-q", "--detach")
    turns.outputs(f"{COMMIT} Loose")

    [left] = turns.play("git checkout -q main")

    assert subjects(user)[0] == "Loose" and "on no branch" in left.err


def test_what_others_commit_meanwhile_is_built_on_and_kept(turns, user):
    turns.play(f"{COMMIT} Mine", ("person", f"{COMMIT} Theirs"), "git reset -q --soft HEAD~1", f"{COMMIT} Later")

    assert subjects(user)[:3] == ["Later", "Theirs", "Mine"]


def test_hidden_files_are_neither_added_nor_taken_for_deleted(turns, user):
    user.write("my .env", "the private words")

    said = turns.outputs(
        "git status --short", "touch new; git add -A && git commit -qm All", deny=["fs_read:{secrets,*.env}"]
    )

    assert said[0] == "" and git(user, "show", "--name-status", "--format=") == "A\tnew"
    assert {entry[0] for entry in git(user, "ls-files", "-t").splitlines()} == {"H"}


def test_a_workspace_inside_a_larger_repository_commits_only_what_it_sees(turns, user):
    turns.outputs("touch new a.log; git add -A && git commit -qm Part; test ! -e ../secrets", cwd=user.root / "src")

    assert git(user, "show", "--name-status", "--format=") == "A\tsrc/new"


def test_a_merge_that_was_begun_outside_can_be_finished_inside(turns, user):
    turns.outputs(("person", "git merge -q --no-commit other"), "git commit -qm Merged")

    assert len(git(user, "log", "-1", "--format=%p").split()) == 2 and not (user.root / ".git/MERGE_HEAD").exists()


def test_notes_and_large_files_in_dot_git_are_kept(turns, user):
    name = hashlib.sha256(b"large\n").hexdigest()
    large = f"lfs/objects/{name[:2]}/{name[2:4]}"
    user.write(".git/notes/old.md", "old")

    turns.outputs(
        "mv .git/notes .git/earlier && echo '{}' > .git/verdict.json",
        f"mkdir -p .git/{large} && echo large > .git/{large}/{name} && {COMMIT} Large",
    )

    assert turns.blocks == []
    assert (user.root / ".git/earlier/old.md").read_text() == "old" and not (user.root / ".git/notes/old.md").exists()
    assert (user.root / ".git/verdict.json").exists() and (user.root / ".git" / large / name).exists()


def test_a_repository_among_dependencies_cannot_become_a_submodule(turns, user):
    nested = "git init -q node_modules/x && git -C node_modules/x commit -q --allow-empty -m x"

    [added] = turns.play(f"{nested} && git add node_modules/x")

    assert "repository of its own" in added.err and git(user, "ls-files", "node_modules") == ""


def test_a_key_in_gits_settings_is_left_out(turns, user):
    git(user, "config", "http.https://example.invalid/.extraheader", "AUTHORIZATION: basic words")
    git(user, "config", "--global", "github.token", "words")
    git(user, "config", 'branch.a"b.description', 'two\nlines, "quoted"')

    [listed] = turns.outputs("git config --list")

    assert "words" not in listed and 'branch.a"b.description=two\nlines, "quoted"' in listed
