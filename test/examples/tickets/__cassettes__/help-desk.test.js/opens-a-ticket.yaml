# Recorded from a stand-in provider, stand-in.js.
---
mockllm: 2
ref: a7900fbd
turn: 1
step: 0
prompt: Open a ticket for "Printer jams" at priority 2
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
  systemId: c09ef2ea94e6
  system: You run a help desk. It is 2027-01-02T19:01:08.417Z.
reply:
  - tool: create_ticket
    id: call_d55c7e247ddeea170
    args: '{"title":"Printer jams","priority":2}'
finish: tool_calls
usage: {input: 10, output: 5}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"created":{{take 0}},"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":null,"refusal":null,"tool_calls":[{"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":{{next 0.args}}}}]}}]}'
  take: {"at": "2027-01-02T19:01:08+00:00", "digest": "942178658195", "wait": 15, "ms": "15", "tail": 1, "id": "chatcmpl-d55c7e247ddeea17", "values": "1735689600"} # crc c2037383
---
mockllm: 2
ref: cdc93994
continues: a7900fbd
turn: 1
step: 1
later:
  - result: '{"id":1,"share_code":"3sAYOdU9ALH-iNUKdkLBC","customer":"ada","title":"Printer jams","priority":2,"status":"open","created_at":"2027-01-02T19:01:08.512Z"}'
    of: create_ticket
request:
  api: openai-chat
  model: gpt-test
  stream: false
  tools: ["create_ticket", "urgent_tickets", "close_ticket"]
  definitionsId: 721088c9ccda
  systemId: c09ef2ea94e6
reply:
  - text: "I opened ticket #1. Share it with the code 3sAYOdU9ALH-iNUKdkLBC."
finish: stop
usage: {input: 10, output: 10}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"created":{{take 0}},"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":{{next 0.text}},"refusal":null}}]}'
  take: {"at": "2027-01-02T19:01:08+00:00", "digest": "b8737f4db541", "wait": 2, "ms": "2", "id": "chatcmpl-78e83d3505ef295b", "values": "1735689600"} # crc b2f847d0
