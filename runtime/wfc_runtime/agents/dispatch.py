"""Gives each of a run's turns to the program or coding agent that its step names."""

import re
import shlex
from collections.abc import Callable

from msgspec.structs import replace

from wfc_runtime.agents.acp.pool import AgentPool
from wfc_runtime.agents.acp.setup import setup_for
from wfc_runtime.agents.acp.turn import take_turn
from wfc_runtime.agents.agent_set import AgentSet
from wfc_runtime.agents.agent_spec import AgentSpec
from wfc_runtime.agents.backends import Backend
from wfc_runtime.agents.confinement import sandbox_settings
from wfc_runtime.agents.fallback import Fallbacks
from wfc_runtime.agents.profiles.brief import Brief
from wfc_runtime.agents.program import Confinement, Program
from wfc_runtime.messages import Failed, NextStep, Turn, TurnResult
from wfc_runtime.permissions.gate import Allowed, Gate
from wfc_runtime.permissions.hook_runner import check_prompt
from wfc_runtime.ports import WorkContext
from wfc_runtime.sandbox.sandbox import can_confine

_FRAMED = re.compile(r"<(prior_step_output_[0-9a-f]+) .*?(?:</\1>|\Z)", re.DOTALL)


class Dispatcher:
    def __init__(self) -> None:
        self._pool = AgentPool()
        self._fallbacks = Fallbacks()

    async def take_turn(self, agents: AgentSet, turn: Turn, context: WorkContext) -> TurnResult:
        own = turn.program and Program(turn.program.command, sandbox=turn.program.sandbox)
        program = own or agents.programs.get(turn.agent)
        if program and not agents.specs:  # There is nothing to start ahead.
            return await self._run_program(agents, program, turn, context)
        with self._pool.working(context, lambda: self._next_up(agents, turn, context)) as look_ahead:
            if not program:
                return await self._run_coding_agent(agents, turn, context, look_ahead)
            look_ahead()
            return await self._run_program(agents, program, turn, context)

    async def _run_coding_agent(
        self, agents: AgentSet, turn: Turn, context: WorkContext, look_ahead: Callable[[], None]
    ) -> TurnResult:
        if not (spec := agents.specs.get(turn.agent)):
            return Failed(f"the agent `{turn.agent}` is not part of this run")
        needs_permission = not turn.vetted and agents.reaches_further(turn.agent)
        if needs_permission and (refused := await agents.admit(f"wfc-agent {turn.agent}", turn, context)):
            return refused
        checked = await check_prompt(spec.hooks, replace(turn, task=await _task_of(turn, context)), context)
        if isinstance(checked, Failed):
            return checked

        async def attempt(chosen: AgentSpec) -> TurnResult:
            setup = await setup_for(agents, chosen, checked, context)
            return await take_turn(setup, checked, context, self._pool, look_ahead)

        return await self._fallbacks.take_turn(spec, checked, context, attempt)

    async def _next_up(
        self, agents: AgentSet, turn: Turn, context: WorkContext
    ) -> list[tuple[NextStep, Backend, Brief]]:
        """A brief depends on a step's agent, and not on its prompt, so this turn can stand in for theirs."""
        wanted = []
        for step in context.next_steps(agents.programs)[: context.site.max_parallel]:
            if step.agent in agents.specs:
                spec = self._fallbacks.in_order(agents.specs[step.agent], step.model)[0]
                setup = await setup_for(agents, spec, replace(turn, folder=step.folder, timeout=step.timeout), context)
                wanted.append((step, spec.backend, setup.brief))
        return wanted

    async def _run_program(self, agents: AgentSet, program: Program, turn: Turn, context: WorkContext) -> TurnResult:
        line = program.line if turn.vetted else _with_variables(program.line, turn)
        if not program.sandbox:
            return await context.admit(line) or await program.take_turn(turn, context)
        settings = await sandbox_settings(agents, context)
        confine = can_confine if settings and turn.vetted else None  # Or a planner could edit through a program.
        gate = Gate(agents.program_policy(turn, context.site.roots), context, confine)
        decision = await gate.decide_program(line)
        if not isinstance(decision, Allowed):
            return decision
        if not decision.confined:
            context.log_outside(program.line)
        confinement = Confinement(gate.policy, settings) if settings and decision.confined else None
        return await program.take_turn(turn, context, confinement)


def _with_variables(line: str, turn: Turn) -> str:
    """A variable such as `BASH_ENV` can make an allowed command run any other, so a model's are judged with it."""
    variables = turn.program.env if turn.program else {}
    settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    return f"export {settings}; {line}" if settings else line


async def _task_of(turn: Turn, context: WorkContext) -> str:
    earlier = await context.transcript() if turn.session else ()
    prompt = next((text for kind, text in earlier if kind == "prompt"), turn.text)
    return _FRAMED.sub("", prompt)
