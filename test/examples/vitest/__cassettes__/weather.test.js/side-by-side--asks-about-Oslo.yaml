# Recorded from a stand-in provider, test/plugins/stand-in.js.
---
mockllm: 1
prompt: Is it warm in Oslo?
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
    args: '{"city":"Oslo"}'
id: chatcmpl-1
finish: tool_calls
end: complete
wire:
  at: "2027-01-02T11:18:48+00:00"
  digest: bfe8b1177b67
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  wait: 5
  ms: 5 19 21 0
  order: 0 1 2 3
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":{{next 0.args}}}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc c08ff98f
---
mockllm: 1
prompt: Is it warm in Oslo?
turn: 1
step: 1
request:
  api: openai-chat
  model: gpt-test
  stream: true
  tools: ["get_weather"]
  digests: { "tools": "7a32b930", "history": "c63c077c", "results": "7ce390a8" }
reply:
  - text: It is 21 °C in Oslo, so yes.
id: chatcmpl-1
finish: stop
end: complete
wire:
  at: "2027-01-02T11:18:48+00:00"
  digest: 452d5757c8c8
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  wait: 3
  ms: 3 20x2 19 21 19 21 19 21x2 0
  cuts:
    0.text: 2 3x4 6 3 5
  order: 0 1x8 2 3
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc 07b8d2fb
