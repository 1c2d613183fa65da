# Recorded from a stand-in provider, test/plugins/stand-in.js.
---
mockllm: 2
ref: 6175679b
turn: 1
step: 0
prompt: Is it warm in Oslo?
request:
  api: openai-chat
  model: gpt-test
  stream: true
  tools: ["get_weather"]
  definitionsId: 1f4806890bf6
  definitions:
    - {"type": "function", "function": {"name": "get_weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}}
reply:
  - tool: get_weather
    id: call_1
    args: '{"city":"Oslo"}'
finish: tool_calls
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":{{next 0.args}}}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
  take: {"at": "2027-01-02T19:03:22+00:00", "digest": "bfe8b1177b67", "wait": 1, "ms": "1 20x2 0", "order": "0 1 2 3", "id": "chatcmpl-1"} # crc e980ff4b
---
mockllm: 2
ref: 26efd2f2
continues: 6175679b
turn: 1
step: 1
later:
  - result: 21 °C in Oslo
    of: get_weather
request:
  api: openai-chat
  model: gpt-test
  stream: true
  tools: ["get_weather"]
  definitionsId: 1f4806890bf6
reply:
  - text: It is 21 °C in Oslo, so yes.
finish: stop
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
  take: {"at": "2027-01-02T19:03:22+00:00", "digest": "452d5757c8c8", "wait": 2, "ms": "2 21 20 21 20 21 20x2 21 20 0", "cuts": {"0.text": "2 3x4 6 3 5"}, "order": "0 1x8 2 3", "id": "chatcmpl-1"} # crc 2efa8c91
