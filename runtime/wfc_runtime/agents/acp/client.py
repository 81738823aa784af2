"""wfc's side of ACP, on the SDK. It holds one agent session: two in a process can get each other's MCP servers."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar, cast

import acp
import pydantic
from acp import AGENT_METHODS, schema
from acp.client.router import build_client_router
from acp.connection import Connection
from acp.utils import request_model_from_dict

from wfc_compiler.text import one_line, storable
from wfc_runtime.agents.acp.errors import AgentError
from wfc_runtime.agents.acp.process import AgentProcess
from wfc_runtime.agents.profiles.base import Launch, Profile
from wfc_runtime.agents.profiles.brief import Json
from wfc_runtime.agents.profiles.inspector import Update
from wfc_runtime.system.processes import OutputTooLarge

START_SECONDS = 120.0
LOAD_SECONDS = 60.0
_CAPABILITIES = schema.ClientCapabilities(
    # Without this, an agent's own notices come as messages, and pass for the model's.
    session=schema.ClientSessionCapabilities(notices=schema.NoticeCapabilities()),
    field_meta={"terminal_output": True},  # A command's output and exit code, as data.
)
_Response = TypeVar("_Response", bound=pydantic.BaseModel)

# The library's failures reach wfc as errors, and must not also reach the terminal as tracebacks.
logging.getLogger("acp").addHandler(logging.NullHandler())


# Parts of the protocol that the SDK has dropped and agents still use. Its `ClientSideConnection` would hide them.
class _Model(pydantic.BaseModel):
    id: str = pydantic.Field(alias="modelId")


class _Models(pydantic.BaseModel):
    available: list[_Model] = pydantic.Field([], alias="availableModels")


class _SetModelRequest(pydantic.BaseModel):
    session_id: str = pydantic.Field(serialization_alias="sessionId")
    model_id: str = pydantic.Field(serialization_alias="modelId")


class _SessionState(schema.LoadSessionResponse):
    models: _Models | None = None


class _NewSession(_SessionState):
    session_id: str = pydantic.Field(alias="sessionId")


class _PromptResponse(schema.PromptResponse):
    usage: schema.Usage | None = None


class Client:
    def __init__(self, process: AgentProcess, profile: Profile, launch: Launch, roots: Sequence[str]) -> None:
        self.session_id = ""
        self.version: str | None = None
        self.on_update: Callable[[Update], None] = lambda update: None
        # Answers whether the call is allowed, or None if the turn is being cancelled.
        self.on_permission: Callable[[schema.ToolCallUpdate], Awaitable[bool | None]] | None = None
        self._process, self._profile, self._launch, self._roots = process, profile, launch, roots
        self._offers = schema.AgentCapabilities()
        self._state = _SessionState()
        self._router = build_client_router(cast(acp.Client, self))
        self._connection = Connection(self._handle, process)

    async def initialize(self) -> None:
        hello = schema.InitializeRequest(protocol_version=acp.PROTOCOL_VERSION, client_capabilities=_CAPABILITIES)
        answer = await self._request(AGENT_METHODS["initialize"], hello, schema.InitializeResponse)
        self._offers = answer.agent_capabilities or self._offers
        self.version = answer.agent_info.version if answer.agent_info else None

    async def close(self) -> None:
        await self._connection.close()

    @property
    def speaks_http(self) -> bool:
        """Whether it can reach an MCP server by URL."""
        return bool(self._offers.mcp_capabilities and self._offers.mcp_capabilities.http)

    @property
    def takes_instructions(self) -> bool:
        """Whether a session can be opened with instructions. Otherwise they must open its first message."""
        return bool(self._launch.instruct or self._session_offers.system_prompt)

    async def is_signed_out(self) -> bool:
        """False unless it says so: most agents find out only from their first model call."""
        if not (self._offers.auth and self._offers.auth.status):
            return False
        status = await self._request(
            AGENT_METHODS["auth_status"], schema.AuthStatusRequest(), schema.AuthStatusResponse
        )
        return status.state == "unauthenticated"

    async def create_session(self, servers: list[Json], instructions: str) -> None:
        request = schema.NewSessionRequest(**self._setup(servers, instructions))
        self._state = opened = await self._request(AGENT_METHODS["session_new"], request, _NewSession)
        self.session_id = opened.session_id

    async def load_session(self, session_id: str, servers: list[Json], instructions: str) -> None:
        self.session_id = session_id
        request = schema.LoadSessionRequest(session_id=session_id, **self._setup(servers, instructions))
        method = AGENT_METHODS["session_load" if self._offers.load_session else "session_resume"]
        self._state = await self._request(method, request, _SessionState, LOAD_SECONDS)

    async def restrain(self) -> None:
        """Make it ask. A loaded session has forgotten this, as it may have its model and effort."""
        if (mode := self._launch.mode) and not await self._choose("mode", mode):
            request = schema.SetSessionModeRequest(session_id=self.session_id, mode_id=mode)
            await self._request(AGENT_METHODS["session_set_mode"], request, schema.SetSessionModeResponse)
        for option, value in self._launch.options.items():
            await self._set_option(option, value)

    def models(self) -> list[str]:
        listed = self._state.models.available if self._state.models else []
        return self._values("model") or [model.id for model in listed]

    async def choose_model(self, model: str) -> None:
        if not await self._choose("model", model):
            request = _SetModelRequest(session_id=self.session_id, model_id=model)
            await self._request("session/set_model", request, _SessionState)

    async def choose_effort(self, effort: str) -> bool:
        """False if the model has no such effort."""
        return effort in self._values("thought_level") and await self._choose("thought_level", effort)

    async def prompt(self, text: str) -> tuple[str, int]:
        """Why the agent stopped, and how many tokens it used."""
        if text.lstrip().startswith("/"):
            text = f"Message:\n{text}"  # Or the agent would take it for a command of its own.
        request = schema.PromptRequest(session_id=self.session_id, prompt=[_text(text)])
        answer = await self._request(AGENT_METHODS["session_prompt"], request, _PromptResponse, None)
        return answer.stop_reason, answer.usage.total_tokens if answer.usage else 0

    async def cancel(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._connection.send_notification(AGENT_METHODS["session_cancel"], {"sessionId": self.session_id})

    # The SDK calls these two.

    async def session_update(self, session_id: str, update: Update, **meta: object) -> None:
        if session_id == self.session_id:
            self.on_update(update)

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **meta: object
    ) -> schema.RequestPermissionResponse:
        allowed = await self.on_permission(tool_call) if self.on_permission else None
        # Never `allow_always`: the agent would stop asking, or write the answer into its own settings.
        wanted = {True: "allow_once", False: "reject_once", None: None}[allowed]
        for option in options:
            if option.kind == wanted:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Any:
        if method in self._profile.answers:
            return self._profile.answers[method]
        return await self._router(method, params, is_notification)

    @property
    def _session_offers(self) -> schema.SessionCapabilities:
        return self._offers.session_capabilities or schema.SessionCapabilities()

    def _setup(self, servers: list[Json], instructions: str) -> Json:
        """What a new session and a loaded one must both be told."""
        setup: Json = {"cwd": self._roots[0], "mcp_servers": servers}
        if self._launch.instruct:
            setup["field_meta"] = self._launch.instruct(instructions)
        elif instructions and self.takes_instructions:
            setup["system_prompt"] = schema.SystemPrompt(mode="append", content=[_text(instructions)])
        if len(self._roots) > 1 and self._session_offers.additional_directories:
            setup["additional_directories"] = list(self._roots[1:])
        return setup

    def _option(self, category: str) -> schema.SessionConfigOptionSelect | None:
        """Agents agree on an option's category, and not on its id."""
        for option in self._state.config_options or ():
            if option.type == "select" and (option.category or option.id) == category:
                return option
        return None

    def _values(self, category: str) -> list[str]:
        option, values = self._option(category), []
        for entry in option.options if option else ():
            choices = entry.options if isinstance(entry, schema.SessionConfigSelectGroup) else [entry]
            values += [choice.value for choice in choices]
        return values

    async def _choose(self, category: str, value: str) -> bool:
        if option := self._option(category):
            await self._set_option(option.id, value)
        return option is not None

    async def _set_option(self, option: str, value: str) -> None:
        request = schema.SetSessionConfigOptionSelectRequest(session_id=self.session_id, config_id=option, value=value)
        changed = await self._request(AGENT_METHODS["session_set_config_option"], request, _SessionState)
        self._state.config_options = changed.config_options or self._state.config_options

    async def _request(
        self, method: str, params: pydantic.BaseModel, shape: type[_Response], seconds: float | None = START_SECONDS
    ) -> _Response:
        try:
            async with asyncio.timeout(seconds):
                return await request_model_from_dict(self._connection, method, params, shape)
        except acp.RequestError as error:
            raise AgentError(str(error), error.code, error.data) from None
        except pydantic.ValidationError as error:
            raise AgentError(f"its answer to `{method}` does not follow ACP: {one_line(str(error))}") from None
        except TimeoutError:
            raise AgentError(f"the agent did not answer `{method}` within {seconds:.0f} s") from None
        except ConnectionError:
            if self._process.overflowed:
                raise OutputTooLarge from None
            await self._process.close()
            said = one_line(self._process.last_words, 400)
            raise AgentError(f"the agent exited with code {self._process.exit_code}{said and ': '}{said}") from None


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=storable(text))
