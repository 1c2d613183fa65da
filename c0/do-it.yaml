---
mockllm: 2
ref: d869603f
turn: 1
step: 1
prompt: Do it
later:
  - tool: lookup
    id: a
    args: "{}"
  - result: '{"order_id":1,"item":"pen"}'
    of: lookup
request:
  api: openai-chat
  model: m
  stream: false
  tools: ["lookup", "ship"]
  definitionsId: 76ff6267885b
  definitions:
    - { "type": "function", "function": { "name": "lookup", "parameters": { "type": "object" } } }
    - { "type": "function", "function": { "name": "ship", "parameters": { "type": "object" } } }
  systemId: 2d304e4f1323
  system: You help.
reply:
  - tool: ship
    id: call_9
    args: '{"order":1,"quantity":1}'
id: c1
finish: stop
end: complete
wire:
  at: "2027-01-02T19:35:57+00:00"
  digest: cbfb1bf8b634
  status: 200
  headers:
    content-type: application/json
  wait: 5
  ms: "5"
  tail: 1
  shapes:
    - '{"id":{{id}},"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":null,"tool_calls":[{"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":{{next 0.args}}}}]},"finish_reason":{{finish}}}]}'
# crc 828d10ed
