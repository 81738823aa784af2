"""How each agent's provider streams a reply, and what that agent calls its tools. Every reply costs 100 + 10 tokens."""

import json
import shlex
import uuid


def by_path(path):
    apis = {"/chat/completions": OpenCode, "/messages": Claude, "/responses": Codex, ":streamGenerateContent": Gemini}
    return next((api for ending, api in apis.items() if path.partition("?")[0].endswith(ending)), None)


def _id():
    return uuid.uuid4().hex[:20]


class OpenCode:
    @staticmethod
    def tool_names(body):
        return [tool["function"]["name"] for tool in body.get("tools", ())]

    @staticmethod
    def spell(kind, move):
        match kind:
            case "Write":
                return "write", {"filePath": str(move.path), "content": move.text}
            case "Read":
                return "read", {"filePath": str(move.path)}
            case "Shell":
                return "bash", {"command": move.command, "description": "Run it"}
            case "Fetch":
                return "webfetch", {"url": move.url, "format": "text"}
            case "Delegate":
                return "task", {"description": "Help", "prompt": move.prompt, "subagent_type": "general"}
        return f"{move.server}_{move.tool}", move.arguments

    @staticmethod
    def events(text, call, body):
        delta = {"role": "assistant", "content": text}
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            delta["tool_calls"] = [{"index": 0, "id": f"call_{_id()}", "type": "function", "function": function}]
        yield {"id": _id(), "choices": [{"index": 0, "delta": delta}]}
        end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
        yield {"choices": [end], "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}}


class Claude:
    @staticmethod
    def tool_names(body):
        return [tool["name"] for tool in body.get("tools", ())]

    @staticmethod
    def spell(kind, move):
        match kind:
            case "Write":
                return "Write", {"file_path": str(move.path), "content": move.text}
            case "Read":
                return "Read", {"file_path": str(move.path)}
            case "Shell":
                return "Bash", {"command": move.command} | move.more
            case "Fetch":
                return "WebFetch", {"url": move.url, "prompt": "Sum it up"}
            case "Delegate":
                return "Agent", {"description": "Help", "prompt": move.prompt, "subagent_type": "general-purpose"}
        return f"mcp__{move.server}__{move.tool}", move.arguments

    @staticmethod
    def events(text, call, body):
        message = {"id": f"msg_{_id()}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
        yield {"type": "message_start", "message": message | {"usage": {"input_tokens": 100, "output_tokens": 0}}}
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})] if text else []
        if call:
            block = {"type": "tool_use", "id": f"toolu_{_id()}", "name": call[0], "input": {}}
            blocks.append((block, {"type": "input_json_delta", "partial_json": json.dumps(call[1])}))
        for index, (block, delta) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        reason = "tool_use" if call else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 10}}
        yield {"type": "message_stop"}


class Codex:
    @staticmethod
    def tool_names(body):
        return [
            each.get("name") or each["type"] for tool in body.get("tools", ()) for each in tool.get("tools", [tool])
        ]

    @staticmethod
    def spell(kind, move):
        def function(name, arguments, **more):
            return {"type": "function_call", "name": name, "arguments": json.dumps(arguments)} | more

        match kind:
            case "Write":
                lines = "".join(f"+{line}\n" for line in move.text.splitlines())
                patch = f"*** Begin Patch\n*** Add File: {move.path}\n{lines}*** End Patch\n"
                return {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
            case "Read":
                return function("exec_command", {"cmd": f"cat {shlex.quote(str(move.path))}"})
            case "Shell":
                return function("exec_command", {"cmd": move.command})
            case "Delegate":
                return function("spawn_agent", {"message": move.prompt}, namespace="multi_agent_v1")
        return function(move.tool, move.arguments, namespace=f"mcp__{move.server}")

    @staticmethod
    def events(text, call, body):
        yield {"type": "response.created", "response": {"id": f"resp_{_id()}"}}
        if text:
            item = {"type": "message", "role": "assistant", "id": f"msg_{_id()}", "content": []}
            yield {"type": "response.output_item.added", "item": item}
            yield {"type": "response.output_text.delta", "delta": text}
            yield {
                "type": "response.output_item.done",
                "item": item | {"content": [{"type": "output_text", "text": text}]},
            }
        if call:
            yield {"type": "response.output_item.done", "item": call | {"call_id": f"call_{_id()}"}}
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        yield {"type": "response.completed", "response": {"id": f"resp_{_id()}", "usage": usage}}


class Gemini:
    @staticmethod
    def tool_names(body):
        return [each["name"] for tool in body.get("tools", ()) for each in tool.get("functionDeclarations", ())]

    @staticmethod
    def spell(kind, move):
        match kind:
            case "Write":
                return "write_file", {"file_path": str(move.path), "content": move.text}
            case "Read":
                return "read_file", {"file_path": str(move.path)}
            case "Shell":
                return "run_shell_command", {"command": move.command} | move.more
            case "Fetch":
                return "web_fetch", {"prompt": f"Sum up {move.url}"}
            case "Delegate":
                return "invoke_agent", {"agent_name": "generalist", "prompt": move.prompt}
        return f"mcp_{move.server}_{move.tool}", move.arguments

    @staticmethod
    def events(text, call, body):
        parts = [{"text": text}] if text else []
        if call:
            parts.append({"functionCall": {"name": call[0], "args": call[1]}})
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
        yield {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }
