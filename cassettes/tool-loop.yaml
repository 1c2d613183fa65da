# Recorded from the stand-in provider in src/demo, not from a real model.
---
mockllm: 1
marker: U1-weather
prompt: U1-weather Is it warm in Paris?
turn: 1
step: 0
request:
  api: openai-chat
  model: stand-in
  stream: true
  tools: ["get_weather"]
  digests: { "tools": "7a32b930" }
reply:
  - text: Let me check.
  - tool: get_weather
    id: call_715b4cf310795d3b1
    args: '{"city":"Paris"}'
id: chatcmpl-715b4cf310795d3b
finish: tool_calls
end: complete
wire:
  at: "2027-01-02T11:18:31+00:00"
  digest: a0b83cd8df5d
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  wait: 252
  ms: 252 25x2 24 0 25 26 0x2
  cuts:
    0.text: 3x2 7
    1.args: 8x2
  order: 0 1x3 2 3x2 4 5
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":1735689600,"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":{{1.id}},"type":"function","function":{"name":{{1.tool}},"arguments":""}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":{{next 1.args}}}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"stand-in","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc fa649bba
---
mockllm: 1
marker: U1-weather
prompt: U1-weather Is it warm in Paris?
turn: 1
step: 1
request:
  api: openai-chat
  model: stand-in
  stream: true
  tools: ["get_weather"]
  digests: { "tools": "7a32b930", "history": "05d849fc", "results": "18491b5f" }
reply:
  - text: "Yes: it is 24 °C in Paris."
id: chatcmpl-07d0b9e60926868b
finish: stop
end: complete
wire:
  at: "2027-01-02T11:18:31+00:00"
  digest: 243b3326d4ba
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  wait: 251
  ms: 251 26 25x6 0x2
  cuts:
    0.text: 4 3x5 7
  order: 0 1x7 2 3
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":1735689600,"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"stand-in","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc b2c6d959
