# Recorded from a stand-in provider, test/plugins/stand-in.js.
---
mockllm: 1
prompt: Is it warm in Paris?
turn: 1
step: 0
request:
  api: openai-chat
  model: gpt-test
  stream: true
  tools: ["get_weather"]
  digests: { "tools": "7a32b930" }
reply:
  - tool: get_weather
    id: call_1
    args: '{"city":"Paris"}'
id: chatcmpl-1
finish: tool_calls
end: complete
wire:
  at: "2027-01-02T11:18:47+00:00"
  digest: d2cc70313f59
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  wait: 50
  ms: 51 20 12 0
  order: 0 1 2 3
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":{{next 0.args}}}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc 24c3b60b
---
mockllm: 1
prompt: Is it warm in Paris?
turn: 1
step: 1
request:
  api: openai-chat
  model: gpt-test
  stream: true
  tools: ["get_weather"]
  digests: { "tools": "7a32b930", "history": "b46b3475", "results": "bbf3c968" }
reply:
  - text: It is 21 °C in Paris, so yes.
id: chatcmpl-1
finish: stop
end: complete
wire:
  at: "2027-01-02T11:18:47+00:00"
  digest: 1c10a6de7552
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  wait: 8
  ms: 8 20x2 21 20 23 21 19 21 19 0
  tail: 1
  cuts:
    0.text: 2 3x4 7 3 5
  order: 0 1x8 2 3
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc 888431dd
