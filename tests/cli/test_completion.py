import pytest


@pytest.mark.parametrize(
    "line, offered",
    [
        ("wfc rep", "reply"),
        ("wfc --v", "--version"),
        ("wfc run review --task x --max-t", "--max-turns --max-time --max-tokens"),
        ("wfc validate a", ""),  # Which leaves the shell to offer files.
    ],
)
def test_bash_is_offered_commands_and_flags(scratch, line, offered):
    scratch.env |= {"_WFC_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    assert scratch.wfc().stdout.split() == offered.split()
