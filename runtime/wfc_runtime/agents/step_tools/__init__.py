"""The tools through which a step talks to its run. To add one, write a module with a `StepTool` and list it here."""

from wfc_compiler.errors import Refusal
from wfc_runtime.agents.profiles.brief import Json
from wfc_runtime.agents.step_tools.base import StepTool, ToolContext
from wfc_runtime.agents.step_tools.request_access import RequestAccess
from wfc_runtime.agents.step_tools.run_command import RunCommand
from wfc_runtime.agents.step_tools.send_message import SendMessage
from wfc_runtime.agents.step_tools.submit_result import SubmitResult
from wfc_runtime.agents.step_tools.update_workflow import UpdateWorkflow

STEP_TOOLS: dict[str, type[StepTool]] = {
    tool.name: tool for tool in (SendMessage, SubmitResult, UpdateWorkflow, RequestAccess, RunCommand)
}


def offered_tools(step: ToolContext) -> list[type[StepTool]]:
    return [tool for tool in STEP_TOOLS.values() if tool.is_offered(step)]


async def call_tool(name: str, arguments: Json, step: ToolContext) -> str:
    """The tool's answer to the model. Raises `Refusal` with what the model should do differently."""
    tool = STEP_TOOLS.get(name)
    if tool is None or not tool.is_offered(step):
        raise Refusal(f"this step has no tool `{name}`", code="not_found")
    return await tool.from_arguments(arguments).run(step)
