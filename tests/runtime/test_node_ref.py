import pytest

from wfc_runtime.core.node_ref import NodeRef, parse_ref

IDS = {"review", "fix#2", "me@1"}


@pytest.mark.parametrize(
    ("text", "ref"),
    [
        ("review", NodeRef("review")),
        ("review#2.1", NodeRef("review", (2, 1))),
        ("review@2", NodeRef("review", (), 2)),
        ("review#2.1@3", NodeRef("review", (2, 1), 3)),
        ("fix#2", NodeRef("fix#2")),
        ("fix#2#4", NodeRef("fix#2", (4,))),
        ("fix#2@4", NodeRef("fix#2", (), 4)),
        ("me@1#4", NodeRef("me@1", (4,))),
        ("review#two", NodeRef("review#two")),
        ("nobody#1", NodeRef("nobody#1")),
    ],
)
def test_a_reference_is_read_and_written_back(text, ref):
    assert parse_ref(text, IDS) == ref
    assert str(ref) == text


def test_a_reference_covers_the_inner_iterations_that_it_leaves_out():
    assert [NodeRef("a", (2,)).covers(each) for each in ((2,), (2, 7), (1, 2), ())] == [True, True, False, False]
