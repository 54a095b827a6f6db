"""Mock model APIs. Each has the agent run shell commands, and then repeats what those printed."""

import json

NOT_FOUND = 404, {}, b"{}"


def stream(*events):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, {"Content-Type": "text/event-stream"}, text.encode()


def tool_results(asked):
    return [part for message in asked["messages"] if isinstance(message["content"], list)
            for part in message["content"] if part["type"] == "tool_result"]


def anthropic(*commands):
    """A command is a script, or the Bash tool's whole input."""
    inputs = [{"command": command} if isinstance(command, str) else command for command in commands]

    def answer(request):
        if request.path.endswith("/hello"):
            return 200, {}, b"{}"
        if request.path.split("?")[0] != "/v1/messages":
            return NOT_FOUND
        asked = json.loads(request.body)
        results = [part["content"] for part in tool_results(asked)]
        if len(results) >= len(inputs) or not any(tool["name"] == "Bash" for tool in asked.get("tools", [])):
            block = {"type": "text", "text": ""}
            delta, reason = {"type": "text_delta", "text": f"It printed: {results}"}, "end_turn"
        else:
            block = {"type": "tool_use", "id": f"toolu_{len(results)}", "name": "Bash", "input": {}}
            delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(inputs[len(results)])}, "tool_use"
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(results)}", "type": "message", "role": "assistant",
                   "model": asked["model"], "content": [], "usage": usage}
        return stream(
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"})

    return answer


def openai(command):
    def answer(request):
        if request.path != "/v1/responses":
            return NOT_FOUND
        if request.method == "GET":
            return 426, {}, b""  # No WebSocket here, so Codex posts instead.
        results = [item["output"] for item in json.loads(request.body)["input"]
                   if item.get("type") == "function_call_output"]
        if results:
            item = {"type": "message", "role": "assistant", "id": "msg_1",
                    "content": [{"type": "output_text", "text": f"It printed: {results}"}]}
        else:
            item = {"type": "function_call", "call_id": "call_1", "name": "exec_command",
                    "arguments": json.dumps({"cmd": command})}
        return stream(
            {"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "resp_1"}})

    return answer
