# Recorded from a stand-in provider, test/plugins/stand-in.js.
---
mockllm: 1
prompt: Is it warm in Lima?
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
    args: '{"city":"Lima"}'
id: chatcmpl-1
finish: tool_calls
end: complete
wire:
  at: "2027-01-02T11:18:48+00:00"
  digest: 8ec9f4ca40b4
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  wait: 4
  ms: 4 20 23 0
  order: 0 1 2 3
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":{{next 0.args}}}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc 2023c2fe
---
mockllm: 1
prompt: Is it warm in Lima?
turn: 1
step: 1
request:
  api: openai-chat
  model: gpt-test
  stream: true
  tools: ["get_weather"]
  digests: { "tools": "7a32b930", "history": "367b03f7", "results": "f5d11dbc" }
reply:
  - text: It is 21 °C in Lima, so yes.
id: chatcmpl-1
finish: stop
end: complete
wire:
  at: "2027-01-02T11:18:48+00:00"
  digest: b5e19569ba8f
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  wait: 3
  ms: 3 18 21 19 20 21 19 21 19 23 0
  cuts:
    0.text: 2 3x4 6 3 5
  order: 0 1x8 2 3
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc 4955e76a
