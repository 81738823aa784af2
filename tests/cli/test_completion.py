import pytest

from wfc.cli.completion import TABLE, render_table


def test_the_table_of_flags_is_current():
    assert TABLE.read_text() == render_table(), "run `make generated`"


@pytest.mark.parametrize(
    "line, offered",
    [
        ("wfc re", "resume reply retry revise recipes"),
        ("wfc --v", "--version"),
        ("wfc run review --task x --max-t", "--max-turns --max-time --max-tokens"),
        ("wfc validate a", ""),  # Which leaves the shell to offer files.
    ],
)
def test_bash_is_offered_commands_and_flags(scratch, line, offered):
    scratch.env |= {"_WFC_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    assert scratch.wfc().stdout.split() == offered.split()
