"""LangGraph on its SQLite checkpointer, which uses WAL. It keeps only the last output, its best case."""

import operator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from benchmarks.drivers.trial import Trial

trial = Trial()
names, shape = trial.names, trial.shape


class Progress(TypedDict):
    steps: Annotated[int, operator.add]
    output: Annotated[str, lambda _, latest: latest]


builder = StateGraph(Progress)
for name in names:
    builder.add_node(name, lambda _: {"steps": 1, "output": trial.work()})
if shape.side_by_side:
    first, last = names, "gather"
    builder.add_node(last, lambda _: {}).add_edge(names, last)
else:
    first, last = names[:1], names[-1]
    for number, name in enumerate(names[1:]):
        builder.add_edge(names[number], name)
for name in first:
    builder.add_edge(START, name)
builder.add_conditional_edges(last, lambda now: END if now["steps"] == shape.width * shape.rounds else first)

with SqliteSaver.from_conn_string(str(trial.database)) as saver, ThreadPoolExecutor(shape.runs) as threads:
    saver.setup()
    graph = builder.compile(checkpointer=saver)

    def run(number: int) -> None:
        settings = {"configurable": {"thread_id": f"run {number}"}, "recursion_limit": 100_000}
        graph.invoke({"steps": 0}, settings, durability="sync")

    trial.measure(
        lambda: list(threads.map(run, range(shape.runs))), saver.conn.execute("PRAGMA synchronous").fetchone()[0]
    )
