"""The pane that lists a run's nodes."""

import time

from rich.text import Text

from wfc.monitor.rows import Rows, columns
from wfc.presentation import tree, wording
from wfc_compiler.text import one_line
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.service.view import NodeView, RunView


class NodeTree(Rows[NodeView | None]):
    """The first row, None, stands for the run as a whole."""

    def __init__(self, view: RunView) -> None:
        super().__init__(self._draw_row, "tree")
        self._view = view
        self._about_width = 0

    def show_run(self, view: RunView, selected: NodeRef | None) -> None:
        """The loops around the selected node show its iterations."""
        nodes = [branch.node for branch in tree.walk(tree.outline(view.nodes, selected))]
        self._view = view
        self._about_width = max((len(wording.about(node)) + 1 for node in nodes), default=1)
        rows = (row for row, node in enumerate(nodes, 1) if selected and node.id == selected.id)
        self.show([None, *nodes], next(rows, 0))
        self.styles.height = len(nodes) + 1

    def _draw_row(self, node: NodeView | None, width: int) -> Text:
        if node is None:
            return columns(width, ("≡ Summary", 0, ""))
        colour = wording.COLOURS[node.status]
        return columns(
            width,
            (f"{'  ' * node.depth}{wording.MARKS[node.status]} {one_line(node.id, 60)}", 0, colour),
            (node.status, 9, colour),
            (wording.about(node), min(self._about_width, width * 35 // 100), "dim"),
            (f"{wording.elapsed(node, self._view, time.time()):>7}", 8, "dim"),
        )
