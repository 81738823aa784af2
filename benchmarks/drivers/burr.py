"""Apache Burr on its SQLite persister. It keeps only the last output, its best case."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from burr.core import ApplicationBuilder, State, action, default, when
from burr.core.parallelism import MapStates
from burr.core.persistence import SQLitePersister

from benchmarks.drivers.trial import Trial

trial = Trial()
shape = trial.shape


@action(reads=["steps"], writes=["steps", "output"])
def work(state: State) -> State:
    return state.update(steps=state["steps"] + 1, output=trial.work())


@action(reads=[], writes=[])
def end(state: State) -> State:
    return state


class SideBySide(MapStates):
    reads, writes = ["steps"], ["steps", "output"]

    def action(self, *_: Any, **__: Any) -> Any:
        return work

    def states(self, state: State, *_: Any, **__: Any) -> list[State]:
        return [state] * shape.width

    def tasks(self, state: State, *rest: Any) -> Iterator[Any]:
        for task in super().tasks(state, *rest):
            task.application_id = f"{task.application_id} at {state['steps']}"  # Each round's ids must differ.
            yield task

    def reduce(self, state: State, results: Iterator[State]) -> State:
        return state.update(steps=state["steps"] + shape.width, output=list(results)[-1]["output"])


def persister() -> SQLitePersister:
    return SQLitePersister(str(trial.database), connect_kwargs={"timeout": 120, "check_same_thread": False})


def application(number: int) -> Any:
    actions = {"fan": SideBySide()} if shape.side_by_side else dict.fromkeys(trial.names, work)
    names = list(actions)
    finished = names[-1], "end", when(steps=shape.width * shape.rounds)
    onward = [(name, names[(index + 1) % len(names)], default) for index, name in enumerate(names)]
    builder = ApplicationBuilder().with_actions(end=end, **actions).with_transitions(finished, *onward)
    builder = builder.with_entrypoint(names[0]).with_state(steps=0).with_identifiers(app_id=f"run {number}")
    return builder.with_state_persister(persister()).build()


first = persister()
first.initialize()
applications = [application(number) for number in range(shape.runs)]
with ThreadPoolExecutor(shape.runs) as threads:
    trial.measure(
        lambda: list(threads.map(lambda each: each.run(halt_after=["end"]), applications)),
        first.connection.execute("PRAGMA synchronous").fetchone()[0],
    )
