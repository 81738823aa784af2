import pytest

from wfc_compiler.errors import Refusal
from wfc_runtime.workspace.roots import confine


@pytest.fixture
def roots(tmp_path):
    for name in ("work", "work-2", "extra"):
        (tmp_path / name).mkdir()
    (tmp_path / "work/out").symlink_to(tmp_path / "work-2")
    (tmp_path / "work/dangling").symlink_to(tmp_path / "nowhere.json")
    (tmp_path / "work/across").symlink_to(tmp_path / "extra")
    return [str(tmp_path / "work"), str(tmp_path / "extra")]


@pytest.mark.parametrize(
    ("path", "expected"),
    [("a/é.json", "work/a/é.json"), ("a/../b", "work/b"), ("../extra/c", "extra/c"), ("across/d", "extra/d")],
)
def test_path_inside_a_root_is_resolved(tmp_path, roots, path, expected):
    assert confine(path, roots) == confine(str(tmp_path / expected), roots) == tmp_path / expected


@pytest.mark.parametrize("path", ["../x", "../work-2/x", "out/x", "out/../x", "dangling", "/x"])
def test_path_outside_every_root_is_refused(roots, path):
    with pytest.raises(Refusal, match="--add-dir"):
        confine(path, roots)


@pytest.mark.parametrize(
    ("path", "cause"),
    [("a\0b", "NUL"), ("é" * 200, "too long"), ("a/" * 100_000, "too long"), ("\ud800", "not valid text")],
    ids=["nul", "long name", "long path", "surrogate"],
)
def test_text_that_is_no_path_is_refused_briefly(roots, path, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        confine(path, roots)
    assert len(str(refusal.value)) < 300
