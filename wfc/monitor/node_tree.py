"""The pane that lists a run's nodes."""

from rich.text import Text

from wfc.monitor.rows import Rows, columns
from wfc.presentation import node_wording, tree, wording
from wfc_compiler.text import one_line
from wfc_runtime.core.node_ref import NodeRef
from wfc_runtime.service.node_view import NodeView
from wfc_runtime.service.view import RunView


class NodeTree(Rows[NodeView | None]):
    """The first row, None, stands for the run as a whole."""

    def __init__(self) -> None:
        super().__init__(self._draw_row, "tree")
        self._focus: NodeRef | None = None
        self._about_width = self._cost_width = 0

    @property
    def focused_ref(self) -> NodeRef | None:
        """The selected node, as it was asked for if the cursor has not left it."""
        node = self.selected
        if node and self._focus and self._focus.id == node.id:
            return self._focus
        return node.ref if node else None

    def show_run(self, view: RunView, focus: NodeRef | None) -> None:
        """Selects `focus`. The loops around it show its iterations."""
        found = tree.find(view, focus) if focus else None
        nodes = [found if found and node.id == found.id else node for node in tree.shown(view.nodes, focus)]
        self._focus = focus
        self._about_width = max((len(node_wording.in_a_row(node)) + 1 for node in nodes), default=1)
        self._cost_width = max((len(wording.cost(node.usage)) + 1 for node in nodes), default=1)
        rows = (row for row, node in enumerate(nodes, 1) if focus and node.id == focus.id)
        self.show([None, *nodes], next(rows, 0))
        self.styles.height = len(nodes) + 1

    def _draw_row(self, node: NodeView | None, width: int) -> Text:
        if node is None:
            return columns(width, ("≡ Summary", 0, ""))
        outcome = node_wording.outcome(node)
        colour = wording.COLOURS[outcome]
        return columns(
            width,
            (f"{'  ' * node.depth}{wording.MARKS[outcome]} {one_line(node.id, 60)}", 0, colour),
            (node.status, 9, colour),
            (node_wording.in_a_row(node), min(self._about_width, width * 35 // 100), "dim"),
            (f"{wording.elapsed(node):>7}", 7, "dim"),
            (wording.cost(node.usage), self._cost_width, "dim"),
        )
