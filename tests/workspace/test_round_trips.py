"""Random edits are recorded, taken back, put back and laid out elsewhere, and the bytes are always the same."""

import itertools
import random

import pytest

from tests.support.repositories import Repo
from tests.workspace import edits
from wfc_runtime.workspace.checkpoints.history import History
from wfc_runtime.workspace.checkpoints.rewind import plan_rewind
from wfc_runtime.workspace.checkpoints.scanner import Scanner
from wfc_runtime.workspace.checkpoints.store import CheckpointStore
from wfc_runtime.workspace.checkpoints.versions import Change
from wfc_runtime.workspace.copies.layout import lay_out, reuse
from wfc_runtime.workspace.copies.merge import plan_merge, taking_back
from wfc_runtime.workspace.repository import Repository


def seeds(quick, long=400):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(quick, long))]


class Session:
    def __init__(self, top, seed):
        self.repo, self.random = edits.start(top), random.Random(seed)
        self.repository = Repository(top)
        self.store = CheckpointStore.find_or_create("run", self.repository)
        self.scanner = Scanner(self.store, self.repository)
        self.pairs = []

    def step(self):
        if self.random.random() < 0.2:  # As after a resume.
            self.scanner = Scanner(self.store, self.repository, previous=self.scanner.latest)
        before = self.scanner.take()
        for _ in range(self.random.randint(1, 5)):
            edits.edit(self.repo, self.random)
        self.pairs.append((before, self.scanner.take()))

    def rewind(self, cut, direction):
        earlier, later = History.read(self.store, self.pairs[:cut]), History.read(self.store, self.pairs[cut:])
        rewind = plan_rewind(
            self.store, self.repository, earlier, later, direction, cut=self.pairs[cut][0], new_branch="again"
        )
        if not rewind.conflicts:
            rewind.restoration.carry_out(self.store, self.repository, "test")
        return rewind.conflicts


@pytest.mark.parametrize("seed", seeds(12))
def test_going_back_and_forth_finds_the_same_files_index_and_commit(tmp_path, seed):
    session, states = Session(tmp_path / "repo", seed), []
    for _ in range(4):
        states.append(session.repo.state())
        session.step()
    end, tip = session.repo.state(), session.repo.git("rev-parse", "main")
    session.repo.git("reflog", "expire", "--expire=now", "--all")
    session.repo.git("gc", "-q", "--prune=now")
    for cut in (session.random.randrange(1, 4), 0):
        assert not session.rewind(cut, "back")
        assert session.repo.state() == states[cut]
        assert session.repo.git("rev-parse", "main") == tip
    assert not session.rewind(0, "forward")
    assert session.repo.state() == end and session.repo.git("branch", "--show-current") == "main"
    session.repo.git("fsck", "--no-dangling")


@pytest.mark.parametrize("seed", seeds(16))
def test_a_persons_edits_are_kept_or_refused(tmp_path, seed):
    session = Session(tmp_path / "repo", seed)
    start, theirs = session.repo.files(), {}
    for _ in range(3):
        session.step()
        before = session.repo.files()
        edits.edit(session.repo, session.random, git=False)
        after = session.repo.files()
        theirs |= {path: after.get(path) for path in {*before, *after} if before.get(path) != after.get(path)}
    end = session.repo.state()
    if session.rewind(0, "back"):
        assert session.repo.state() == end
        return
    found = session.repo.files()
    seen_by_steps = History.read(session.store, session.pairs).files
    for path in {*found, *start, *theirs}:
        expected = [theirs.get(path, start.get(path))]
        if path in theirs and path in seen_by_steps and end[0].get(path) == theirs[path]:
            # They went back to a version that the run had recorded, which `--redo` or `--from` can bring back.
            recorded = itertools.chain.from_iterable(seen_by_steps[path])
            expected += [start.get(path)] if theirs[path] is None and None in recorded else []
        assert found.get(path) in expected, path


@pytest.mark.parametrize("seed", seeds(6))
def test_a_copy_has_all_that_the_checkpoint_has(tmp_path, seed):
    session = Session(tmp_path / "repo", seed)
    for _ in range(3):
        session.step()
    lay_out(session.store, session.pairs[-1][1], session.repository, tmp_path / "copy")
    (files, *rest), (copied, *copied_rest) = session.repo.state(), Repo(tmp_path / "copy").state()
    assert copied_rest == rest
    assert {path: each for path, each in files.items() if path in copied or path not in edits.IGNORED} == copied
    session.repo.git("fsck", "--no-dangling")


def worked_in_copy(session, top):
    """A copy of the session's repository with random edits, its scanner, and its checkpoints before and after."""
    lay_out(session.store, session.scanner.take(), session.repository, top)
    copy, scanner = Repo(top), Scanner(session.store, Repository(top))
    before = scanner.take()
    for _ in range(session.random.randint(1, 8)):
        edits.edit(copy, session.random)
    return copy, scanner, (before, scanner.take())


@pytest.mark.parametrize("seed", seeds(6))
def test_a_merge_brings_all_that_a_copy_did_and_can_be_taken_back(tmp_path, seed):
    session = Session(tmp_path / "repo", seed)
    store, repository, start = session.store, session.repository, session.repo.state()
    copy, _, between = worked_in_copy(session, tmp_path / "copy")
    [delta], heads = store.deltas([between]), store.heads(between)
    commits = Change(*(heads[each].commit for each in between))
    merge = plan_merge(store, repository, delta.files, commits, source=copy.top, with_commits=True)
    assert not merge.conflicts and not merge.commits_left_out
    merge.restoration.carry_out(store, repository, "test")
    assert session.repo.files() == copy.files() | {path: start[0][path] for path in edits.IGNORED}
    assert session.repo.subjects() == copy.subjects()
    session.repo.git("fsck", "--no-dangling")
    taking_back(store, repository, merge.restoration).carry_out(store, repository, "test")
    assert session.repo.state() == start


@pytest.mark.parametrize("seed", seeds(6))
def test_a_copy_that_is_used_again_is_as_good_as_a_new_one(tmp_path, seed):
    session = Session(tmp_path / "repo", seed)
    used, scanner, _ = worked_in_copy(session, tmp_path / "used")
    used.write({"build/left-over": "x"})
    session.step()
    checkpoint = session.scanner.latest
    lay_out(session.store, checkpoint, session.repository, tmp_path / "new")
    if reuse(scanner, checkpoint, session.repository, tmp_path / "again"):
        assert Repo(tmp_path / "again").state() == Repo(tmp_path / "new").state()
    else:
        assert (used.top / "nested/.git").exists()
