# Recorded from a stand-in provider by mockllm 0.1.0, in format 1.
---
mockllm: 1
prompt: Where is my order?
turn: 1
step: 0
request:
  api: openai-chat
  model: gpt-test
  stream: true
  tools: ["get_order"]
  digests: { "tools": "42b234bf" }
  systemId: 8f822e2ca541
  system: Today is 2027-01-02.
reply:
  - tool: get_order
    id: call_1
    args: "{}"
id: chatcmpl-eed313a23f4e7f88
finish: tool_calls
end: complete
wire:
  at: "2027-01-02T19:03:47+00:00"
  digest: 46813d1a638c
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  wait: 10
  ms: 10 0x4
  order: 0 1 2 3 4
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":""}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":{{next 0.args}}}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc dbe6ef65
---
mockllm: 1
prompt: Where is my order?
turn: 1
step: 1
request:
  api: openai-chat
  model: gpt-test
  stream: true
  tools: ["get_order"]
  digests: { "tools": "42b234bf", "history": "eb97c09e", "results": "76a81947" }
  values:
    [
      {
        "value": "525b2847-910e-4a91-a3f4-2744280c76cb",
        "kind": "uuid",
        "in": "result 1.1.0",
        "after": '{"id":"',
        "nth": [0, 1],
        "around": "92783f b8c172 363b9b",
      },
    ]
  systemId: 8f822e2ca541
reply:
  - text: Order 525b2847-910e-4a91-a3f4-2744280c76cb comes to $120.
id: chatcmpl-e3071fbf65cd074e
finish: stop
end: complete
wire:
  at: "2027-01-02T19:03:47+00:00"
  digest: 64bfc5ba38be
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  wait: 1
  ms: 2 0x8
  cuts:
    0.text: 5 25 12 6 3 6
  order: 0 1x6 2 3
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc 0f2b2091
