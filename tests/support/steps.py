"""Takes single turns of an agent in this process, with a recording stand-in for the run."""

import asyncio
import itertools
import uuid

import msgspec

from wfc_compiler import ir
from wfc_compiler.errors import Refusal
from wfc_runtime.agents.agent_set import AgentSet, Choices
from wfc_runtime.agents.dispatch import Dispatcher
from wfc_runtime.agents.resolution import resolve_agents
from wfc_runtime.config import load_config
from wfc_runtime.messages import Answer, Turn
from wfc_runtime.ports import Site
from wfc_runtime.system.children import stop_runs
from wfc_runtime.system.processes import Spawner


def recipe_of(*agents, **fields):
    return ir.Recipe("sample", tuple(ir.Step(f"s{n}", agent, ("work",), **fields) for n, agent in enumerate(agents)))


class RecordingLink:
    def __init__(self, site):
        self.site = site
        self.logged, self.signals, self.asked, self.updates = [], [], [], []
        self.requests, self.spent, self.refusals = [], [], []
        self.blocks = []
        self.answers = []  # What the person at the terminal will say; with none left, nobody is there.
        self.closers = set()
        self.session = self.agent_set = self.work = None

    def log(self, kind, text):
        self.logged.append((kind, text))

    def texts(self, kind):
        return [text for each, text in self.logged if each == kind]

    async def ask(self, access):
        self.asked.append(str(access))
        self.requests.append(access)
        if not self.answers:
            return None
        given = self.answers.pop(0)  # True, False, or the scope of a yes.
        return Answer(access, given) if isinstance(given, bool) else Answer(access, True, given)

    async def spend(self, answer):
        self.spent.append(answer)

    async def note_refusal(self, access, reason):
        self.refusals.append(str(access))

    def note_block(self, reason, rule):
        self.blocks.append((reason, rule))

    async def admit(self, command):
        return await self.agent_set.admit(command, self.work, self)

    async def signal(self, severity, message):
        self.signals.append((severity, message))

    checkpointed = False

    def log_outside(self, command):
        pass

    async def keep_session(self, session):
        self.session = session

    async def transcript(self):
        return self.logged

    def next_steps(self, programs):
        return []

    def before_leaving(self, close):
        self.closers.add(close)

    async def replace_remaining(self, steps, permitted=()):
        if not all("id" in step for step in steps):
            raise Refusal("a node has no id")
        self.updates.append(steps)

    async def set_status(self, status, message):
        self.updates.append(status)


class Steps:
    def __init__(self, scratch, monkeypatch):
        self.scratch, self._monkeypatch = scratch, monkeypatch
        self.context = RecordingLink(Site(uuid.uuid4().hex[:8], (str(scratch.root),)))
        self._serials = itertools.count()
        self._use_scratch()

    def define(self, name="worker", **keys):
        self.scratch.write(f".kiro/agents/{name}.json", keys)

    def agent_set(self, *agents, base=None, vetted=True, choose=None, **choices):
        """The agents as a run would read them back from its store."""
        self._use_scratch()
        root, recipe = self.scratch.root, recipe_of(*agents)
        agent_set = resolve_agents(
            recipe, root, load_config(root), Choices(**choices), base=base, vetted=vetted, choose=choose
        )
        return msgspec.json.decode(msgspec.json.encode(agent_set), type=AgentSet)

    async def start(self, text, agent="worker", agent_set=None, context=None, **fields):
        context = context or self.context
        context.agent_set = agent_set or self.agent_set(agent)
        fields = {"node": "a", "iterations": (), "serial": next(self._serials)} | fields
        context.work = Turn(agent=agent, text=text, **fields)
        context.spawner = Spawner(context.site.run_id, context.work.serial)
        try:
            return await Dispatcher().take_turn(context.agent_set, context.work, context)
        finally:
            while context.closers:
                await context.closers.pop()()

    def turn(self, text, agent="worker", agent_set=None, **fields):
        return asyncio.run(asyncio.wait_for(self.start(text, agent, agent_set, **fields), 90))

    def close(self):
        asyncio.run(stop_runs([self.context.site.run_id]))

    def _use_scratch(self):
        for name, value in self.scratch.env.items():
            self._monkeypatch.setenv(name, value)
