"""Properties of the pure decision, over histories too long to play through gh."""

import random

import msgspec
import pytest

from wfc_runtime.watches.github_pr.checks import Check
from wfc_runtime.watches.github_pr.news import BUDGET, Cursor, decide
from wfc_runtime.watches.github_pr.snapshot import Remark, Snapshot


def snapshot(remarks=(), checks=(), head="head"):
    return Snapshot(
        viewer="me",
        author="me",
        url="url",
        state="OPEN",
        mergeable="MERGEABLE",
        merge_state_status="CLEAN",
        head=head,
        base_tip="base",
        checked_commit=head,
        remarks=list(remarks),
        checks=list(checks),
        unfinished_runs=frozenset(),
    )


def remark(number, second=0, author="alice"):
    return Remark("comment", (f"{second:09}", number, f"id-{number}"), author, {"number": number, "body": ""})


class Reader:
    def __init__(self):
        self.cursor, self.woken, self.excluded, self.largest_cursor = Cursor("pull"), [], [], 0
        self.older = 0

    def poll(self, *args, **fields):
        _, payload, cursor = decide(snapshot(*args, **fields), self.cursor, ["bot"])
        stored = msgspec.json.encode(cursor)
        self.cursor, self.largest_cursor = (
            msgspec.json.decode(stored, type=Cursor),
            max(self.largest_cursor, len(stored)),
        )
        if payload:
            self.older += payload["olderExcludedCount"]
            assert len(payload["newComments"]) <= BUDGET
            self.woken += [item["number"] for item in payload["newComments"]]
            self.excluded += [item["number"] for item in payload["excludedComments"]]
        return payload


@pytest.mark.parametrize("seed", range(20))
def test_each_remark_arrives_once_despite_bursts_deletions_and_late_showing(seed):
    chance, reader = random.Random(seed), Reader()
    made, visible, late = [], [], []
    for second in range(60):
        count = chance.choice([0, 1, 3, 25])
        burst = [remark(len(made) + n, second // 4, chance.choice(["alice", "bot"])) for n in range(count)]
        made += burst
        hidden = chance.randrange(3)
        visible, late = visible + late + burst[hidden:], burst[:hidden]
        if reader.woken and chance.random() < 0.3:
            deleted = chance.choice(reader.woken[-5:])
            visible = [item for item in visible if item.shown["number"] != deleted]
        reader.poll(chance.sample(visible, len(visible)))
    made.append(remark(len(made), 99))
    while reader.poll([*visible, *late, made[-1]]):
        pass
    assert sorted(reader.woken) == [item.shown["number"] for item in made if item.author == "alice"]
    ignored = {item.shown["number"] for item in made if item.author == "bot"}
    assert set(reader.excluded) <= ignored and len(set(reader.excluded)) + reader.older == len(ignored)


def test_two_thousand_comments_in_one_second_drain_in_order_with_a_small_cursor():
    remarks, reader = [remark(number) for number in range(2000)], Reader()
    while reader.poll(remarks):
        pass
    assert reader.woken == list(range(2000)) and reader.largest_cursor < 2000


def test_many_late_remarks_are_not_overtaken_by_the_floor():
    early, later, reader = [remark(n, 1) for n in range(25)], [remark(n, 2) for n in range(25, 75)], Reader()
    for visible in (later, early + later):
        while reader.poll(visible):
            pass
    assert sorted(reader.woken) == list(range(75))


def test_reported_failures_are_kept_while_they_stand_and_do_not_pile_up():
    reader, many = Reader(), [Check(f"job {n}", conclusion="FAILURE") for n in range(200)]
    assert len(reader.poll(checks=many)["newFailedChecks"]) == 200
    assert reader.poll([remark(1)], many)["newFailedChecks"] == []
    assert reader.poll([remark(1)], many) is None
    for head in range(300):
        assert reader.poll(checks=many[:1], head=str(head))
    assert reader.poll(checks=many[:1], head="298") is None
    assert len(msgspec.json.encode(reader.cursor)) < 1500
