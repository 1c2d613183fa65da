# Recorded from a stand-in provider, stand-in.js.
---
mockllm: 2
ref: bee050f7
turn: 1
step: 0
prompt: Open a ticket for "Lost badge" at priority 1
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
  systemId: b7d23e954980
  system: You run a help desk. It is 2027-01-02T19:01:08.616Z.
reply:
  - tool: create_ticket
    id: call_d55c7e247ddeea170
    args: '{"title":"Lost badge","priority":1}'
finish: tool_calls
usage: {input: 10, output: 5}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"created":{{take 0}},"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":null,"refusal":null,"tool_calls":[{"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":{{next 0.args}}}}]}}]}'
  take: {"at": "2027-01-02T19:01:08+00:00", "digest": "4c4e1221519a", "wait": 2, "ms": "2", "id": "chatcmpl-d55c7e247ddeea17", "values": "1735689600"} # crc 07b0b571
---
mockllm: 2
ref: fa4b309b
continues: bee050f7
turn: 1
step: 1
later:
  - result: '{"id":6,"share_code":"6pMJBEznDVLoTL2b6pGMo","customer":"cy","title":"Lost badge","priority":1,"status":"open","created_at":"2027-01-02T19:01:08.629Z"}'
    of: create_ticket
request:
  api: openai-chat
  model: gpt-test
  stream: false
  tools: ["create_ticket", "urgent_tickets", "close_ticket"]
  definitionsId: 721088c9ccda
  systemId: b7d23e954980
reply:
  - text: "I opened ticket #6. Share it with the code 6pMJBEznDVLoTL2b6pGMo."
finish: stop
usage: {input: 10, output: 10}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"created":{{take 0}},"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":{{next 0.text}},"refusal":null}}]}'
  take: {"at": "2027-01-02T19:01:08+00:00", "digest": "ba6cc41932dc", "wait": 2, "ms": "2", "id": "chatcmpl-78e83d3505ef295b", "values": "1735689600"} # crc 355c29c6
---
mockllm: 2
ref: 332a7775
turn: 2
step: 0
earlier:
  - Open a ticket for "Lost badge" at priority 1
  - assistant: "I opened ticket #6. Share it with the code 6pMJBEznDVLoTL2b6pGMo."
prompt: Found it, close that
request:
  api: openai-chat
  model: gpt-test
  stream: false
  tools: ["create_ticket", "urgent_tickets", "close_ticket"]
  definitionsId: 721088c9ccda
  systemId: 50ed91e2f7bd
  system: You run a help desk. It is 2027-01-02T19:01:08.641Z.
reply:
  - tool: close_ticket
    id: call_71cc8c84f91435d00
    args: '{"id":6}'
finish: tool_calls
usage: {input: 10, output: 2}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"created":{{take 0}},"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":null,"refusal":null,"tool_calls":[{"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":{{next 0.args}}}}]}}]}'
  take: {"at": "2027-01-02T19:01:08+00:00", "digest": "d7e2be380fca", "wait": 1, "ms": "1", "id": "chatcmpl-71cc8c84f91435d0", "values": "1735689600"} # crc 54fc588f
---
mockllm: 2
ref: 8a1294d7
continues: 332a7775
turn: 2
step: 1
later:
  - result: '{"id":6,"share_code":"6pMJBEznDVLoTL2b6pGMo","customer":"cy","title":"Lost badge","priority":1,"status":"closed","created_at":"2027-01-02T19:01:08.629Z"}'
    of: close_ticket
request:
  api: openai-chat
  model: gpt-test
  stream: false
  tools: ["create_ticket", "urgent_tickets", "close_ticket"]
  definitionsId: 721088c9ccda
  systemId: 50ed91e2f7bd
reply:
  - text: "I closed ticket #6."
finish: stop
usage: {input: 10, output: 4}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"created":{{take 0}},"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":{{next 0.text}},"refusal":null}}]}'
  take: {"at": "2027-01-02T19:01:08+00:00", "digest": "a4ff40899780", "wait": 1, "ms": "1", "id": "chatcmpl-6f715046eb66a1b5", "values": "1735689600"} # crc 5670ba81
