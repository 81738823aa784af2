import re

import pytest

from wfc.lsp.documents import Documents


class Editor:
    """The server's features without its protocol. `‸` in a text marks the caret."""

    def __init__(self, root):
        self.root, self.documents = root, Documents()
        self.documents.folders = [root]

    def save(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("‸", ""))
        self.documents.reload()
        return path

    def type(self, name, text):
        """The arguments that every feature takes."""
        self.documents.change(self.root / name, text.replace("‸", ""))
        return self.documents, self.root / name, text.find("‸")

    def written(self, path, span):
        return self.documents.source(path).text[slice(*span)]

    def line(self, path, span):
        text = self.documents.source(path).text
        return re.compile(".*").match(text, text.rfind("\n", 0, span[0]) + 1)[0].strip()


@pytest.fixture
def editor(tmp_path):
    return Editor(tmp_path)
