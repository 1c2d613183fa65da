# Recorded from a stand-in provider, stand-in.js.
---
mockllm: 2
ref: 8f6f0526
turn: 1
step: 0
prompt: What is most urgent?
request:
  api: openai-chat
  model: gpt-test
  stream: false
  tools: ["create_ticket", "urgent_tickets", "close_ticket"]
  definitionsId: 721088c9ccda
  definitions:
    - {"type": "function", "function": {"name": "create_ticket", "parameters": {"type": "object", "properties": {"title": {"type": "string"}, "priority": {"type": "integer"}}}}}
    - {"type": "function", "function": {"name": "urgent_tickets", "parameters": {"type": "object", "properties": {}}}}
    - {"type": "function", "function": {"name": "close_ticket", "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}}}}
  systemId: 48aff3590edb
  system: You run a help desk. It is 2027-01-02T19:01:08.570Z.
reply:
  - tool: urgent_tickets
    id: call_d55c7e247ddeea170
    args: "{}"
finish: tool_calls
usage: {input: 10, output: 1}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"created":{{take 0}},"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":null,"refusal":null,"tool_calls":[{"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":{{next 0.args}}}}]}}]}'
  take: {"at": "2027-01-02T19:01:08+00:00", "digest": "dfadeb0d626e", "wait": 2, "ms": "2", "id": "chatcmpl-d55c7e247ddeea17", "values": "1735689600"} # crc 7b6d63dd
---
mockllm: 2
ref: 7463ef4c
continues: 8f6f0526
turn: 1
step: 1
later:
  - result: '[{"id":3,"title":"Checkout is down","priority":5,"status":"open","created_at":"2027-01-02T19:01:08.570Z"},{"id":4,"title":"Search is slow","priority":3,"status":"open","created_at":"2027-01-02T19:01:08.570Z"}]'
    of: urgent_tickets
request:
  api: openai-chat
  model: gpt-test
  stream: false
  tools: ["create_ticket", "urgent_tickets", "close_ticket"]
  definitionsId: 721088c9ccda
  systemId: 48aff3590edb
reply:
  - text: |-
      Ticket #3: Checkout is down
      Ticket #4: Search is slow
finish: stop
usage: {input: 10, output: 10}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"created":{{take 0}},"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":{{next 0.text}},"refusal":null}}]}'
  take: {"at": "2027-01-02T19:01:08+00:00", "digest": "f32611a5a63d", "wait": 1, "ms": "2", "id": "chatcmpl-78e83d3505ef295b", "values": "1735689600"} # crc 1f0f12b7
