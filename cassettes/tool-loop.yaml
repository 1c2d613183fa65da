# Recorded from the stand-in provider in src/demo, not from a real model.
---
mockllm: 2
ref: 6fdfd3c0
marker: U1-weather
turn: 1
step: 0
prompt: U1-weather Is it warm in Paris?
request:
  api: openai-chat
  model: stand-in
  stream: true
  tools: ["get_weather"]
  definitionsId: 1f4806890bf6
  definitions:
    - {"type": "function", "function": {"name": "get_weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}}
reply:
  - text: Let me check.
  - tool: get_weather
    id: call_715b4cf310795d3b1
    args: '{"city":"Paris"}'
finish: tool_calls
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":{{1.id}},"type":"function","function":{"name":{{1.tool}},"arguments":""}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":{{next 1.args}}}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
  take: {"at": "2027-01-02T19:03:29+00:00", "digest": "a0b83cd8df5d", "wait": 251, "ms": "251 25 24 26 0 24 25 0x2", "cuts": {"0.text": "3x2 7", "1.args": "8x2"}, "order": "0 1x3 2 3x2 4 5", "id": "chatcmpl-715b4cf310795d3b", "values": "1735689600"} # crc 7a48a39c
---
mockllm: 2
ref: f9bee264
continues: 6fdfd3c0
marker: U1-weather
turn: 1
step: 1
later:
  - result: 24 °C
    of: get_weather
request:
  api: openai-chat
  model: stand-in
  stream: true
  tools: ["get_weather"]
  definitionsId: 1f4806890bf6
reply:
  - text: "Yes: it is 24 °C in Paris."
finish: stop
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
  take: {"at": "2027-01-02T19:03:30+00:00", "digest": "243b3326d4ba", "wait": 250, "ms": "250 25x2 26 24 25x3 0x2", "cuts": {"0.text": "4 3x5 7"}, "order": "0 1x7 2 3", "id": "chatcmpl-07d0b9e60926868b", "values": "1735689600"} # crc 61610dde
