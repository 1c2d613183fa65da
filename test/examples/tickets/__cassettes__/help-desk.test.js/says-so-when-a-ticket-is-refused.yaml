# Recorded from a stand-in provider, stand-in.js.
---
mockllm: 2
ref: 2c65eaeb
turn: 1
step: 0
prompt: Open a ticket for "Coffee is cold" at priority 9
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
  systemId: 78bba4d81144
  system: You run a help desk. It is 2027-01-02T19:01:08.698Z.
reply:
  - tool: create_ticket
    id: call_d55c7e247ddeea170
    args: '{"title":"Coffee is cold","priority":9}'
finish: tool_calls
usage: {input: 10, output: 5}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"created":{{take 0}},"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":null,"refusal":null,"tool_calls":[{"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":{{next 0.args}}}}]}}]}'
  take: {"at": "2027-01-02T19:01:08+00:00", "digest": "7f4c4301bad4", "wait": 2, "ms": "2", "id": "chatcmpl-d55c7e247ddeea17", "values": "1735689600"} # crc 358e1a40
---
mockllm: 2
ref: 3dd595f7
continues: 2c65eaeb
turn: 1
step: 1
later:
  - result: '{"error":"SQLITE_CONSTRAINT_CHECK: sqlite3 result code 275: CHECK constraint failed: priority BETWEEN 1 AND 5"}'
    of: create_ticket
request:
  api: openai-chat
  model: gpt-test
  stream: false
  tools: ["create_ticket", "urgent_tickets", "close_ticket"]
  definitionsId: 721088c9ccda
  systemId: 78bba4d81144
reply:
  - text: "I could not open that: a priority is from 1 to 5."
finish: stop
usage: {input: 10, output: 12}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"created":{{take 0}},"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":{{next 0.text}},"refusal":null}}]}'
  take: {"at": "2027-01-02T19:01:08+00:00", "digest": "ce0405967963", "wait": 2, "ms": "2", "id": "chatcmpl-78e83d3505ef295b", "values": "1735689600"} # crc 9f9b2444
