# Recorded from a stand-in provider, and marked by --learn. Never record or edit this file again.
# biome-ignore-all format: it is as mockllm wrote it
---
mockllm: 2
ref: fdc41b8c
marker: U1-a1b2
turn: 1
step: 0
earlier:
  - context: <system-reminder>It rains.</system-reminder>
prompt: U1-a1b2 Where is the parcel of tenant-ann?
request:
  api: openai-chat
  model: m
  stream: true
  vars: {"tenant": "tenant-ann"}
  tools: ["look"]
  paramsId: 53a92b3e83bb
  params: {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": {"type": "object", "properties": {"text": {"type": "string"}}}}}}
  definitionsId: caff536ef399
  definitions:
    - {"type": "function", "function": {"name": "look", "description": "Looks a thing up", "parameters": {"type": "object"}}}
  systemId: cf63b4ad01ee
  system: Answer from the handbook, and say so where it is silent. Never guess at a price or at a date of delivery. Request 1 of the day.
reply:
  - tool: look
    id: call_1
    args: '{"what":"parcel"}'
finish: tool_calls
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":""}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":{{next 0.args}}}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
  take: {"at": "2027-01-02T19:12:51+00:00", "digest": "b4602b6902e4", "wait": 68, "ms": "69 0x7", "cuts": {"0.args": "5x3 2"}, "order": "0 1 2x4 3 4", "id": "chatcmpl-1", "values": "1"} # crc 8e0e873e
---
mockllm: 2
ref: a4d6764e
continues: fdc41b8c
marker: U1-a1b2
turn: 1
step: 1
varies:
  - after: served by
    value: alpha
    shape: word
later:
  - result: "In the depot  \nserved by alpha\nDB_PASSWORD=[REDACTED]"
    of: look
request:
  api: openai-chat
  model: m
  stream: true
  vars: {"tenant": "tenant-ann"}
  tools: ["look"]
  paramsId: 53a92b3e83bb
  definitionsId: caff536ef399
  systemId: cf63b4ad01ee
  systemChanges: {"1": "2"}
reply:
  - text: In the depot.
finish: stop
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
  take: {"at": "2027-01-02T19:12:51+00:00", "digest": "3dd4d5d66462", "wait": 6, "ms": "6 0x5", "cuts": {"0.text": "5x2 3"}, "order": "0 1x3 2 3", "id": "chatcmpl-1", "values": "1"} # crc 41444cd5
---
mockllm: 2
ref: 8a596df8
continues: a4d6764e
turn: 2
step: 0
earlier:
  - system: Be brief.
prompt: And then?
request:
  api: openai-chat
  model: m
  stream: true
  vars: {"tenant": "tenant-ann"}
  tools: ["look"]
  paramsId: 53a92b3e83bb
  definitionsId: caff536ef399
  systemId: cf63b4ad01ee
  systemChanges: {"1": "3"}
reply:
  - text: It is delivered.
finish: stop
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
  take: {"at": "2027-01-02T19:12:51+00:00", "digest": "1a9b15b3a4db", "wait": 1, "ms": "1 0x6", "cuts": {"0.text": "5x3 1"}, "order": "0 1x4 2 3", "id": "chatcmpl-1", "values": "1"} # crc 75c68f1d
---
mockllm: 2
ref: ae4aaf4b
continues: 8a596df8
turn: 3
step: 0
earlier:
  - A summary
  - again: 3-8
prompt: Thanks
request:
  api: openai-chat
  model: m
  stream: true
  tools: ["look"]
  paramsId: 53a92b3e83bb
  definitionsId: caff536ef399
  systemId: cf63b4ad01ee
  systemChanges: {"1": "4"}
reply:
  - text: Welcome.
finish: stop
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
  take: {"at": "2027-01-02T19:12:52+00:00", "digest": "bf3f0c585d7a", "wait": 1, "ms": "1 0x4", "cuts": {"0.text": "5 3"}, "order": "0 1x2 2 3", "id": "chatcmpl-1", "values": "1"} # crc 77af694e
---
mockllm: 2
ref: 85ebdc8a
turn: 1
step: 1
prompt: Shoot
later:
  - assistant: Shooting.
  - tool: shoot
    id: toolu_1
    args: "{}"
  - result: Blurred
    of: shoot
    failed: true
  - attachment: image
  - attachment: image
request:
  api: anthropic
  model: m
  stream: false
  params: {"max_tokens": 9}
reply:
  - text: Again?
finish: end_turn
usage: {input: 5, output: 2}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"type":"message","role":"assistant","content":[{"type":"text","text":{{next 0.text}}}],"stop_reason":{{finish}},"usage":{"input_tokens":{{usage.input}},"output_tokens":{{usage.output}}}}'
  take: {"at": "2027-01-02T19:12:52+00:00", "digest": "7bd69d392b84", "wait": 0, "ms": "1", "id": "msg_1", "reasoning": "a86d1038", "signatures": ["88540512.a86d1038", "call"]} # crc 4de91456
---
mockllm: 2
ref: 27399add
turn: 1
step: 0
prompt: Remember me
request:
  api: openai-responses
  model: m
  stream: false
reply:
  - text: I will.
finish: completed
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"object":"response","status":{{finish}},"output":[{"type":"message","id":"{{take 0}}","role":"assistant","content":[{"type":"output_text","text":{{0.text}}}]}]}'
  take: {"at": "2027-01-02T19:12:52+00:00", "digest": "9f3652024a27", "wait": 0, "ms": "0", "tail": 1, "id": "resp_1", "values": "msg_resp_1"} # crc c0b0514d
---
mockllm: 2
ref: 968f23eb
continues: 27399add
turn: 2
step: 0
earlier:
  - reference: msg_0
prompt: Who am I?
request:
  api: openai-responses
  model: m
  stream: false
reply:
  - text: You.
finish: completed
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"id":{{id}},"object":"response","status":{{finish}},"output":[{"type":"message","id":"{{take 0}}","role":"assistant","content":[{"type":"output_text","text":{{0.text}}}]}]}'
  take: {"at": "2027-01-02T19:12:52+00:00", "digest": "c39577ae9b1e", "wait": 1, "ms": "1", "id": "resp_2", "previous": "resp_1", "values": "msg_resp_2"} # crc fcc0bd14
---
mockllm: 2
ref: d357c9c6
turn: 1
step: 0
prompt: Stray
later:
  - id: none
    result: "A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long pro[lines by 1: d5b45a]… [105000 characters: 1f0239e7cd2b 1f0239e7cd2b]"
request:
  api: openai-chat
  model: m
  stream: true
  violations: ["uncalled-result"]
  tools: ["look"]
  params: {"temperature": 0}
  definitionsId: caff536ef399
  systemId: cf63b4ad01ee
reply:
  - text: Odd.
finish: stop
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","created":{{take 0}},"model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
  take: {"at": "2027-01-02T19:12:52+00:00", "digest": "71af536fe312", "wait": 1, "ms": "1 0x3", "order": "0 1 2 3", "id": "chatcmpl-1", "values": "1"} # crc 4beb8bd5
---
mockllm: 2
http: POST /v1/embeddings
body: '{"input":["one","two"],"model":"e"}'
request: {}
end: complete
wire:
  status: 200
  headers:
    content-type: application/json
  shapes:
    - '{"object":"list","data":[{"object":"embedding","index":0,"embedding":[0,0.5]},{"object":"embedding","index":1,"embedding":[1,0.5]}],"model":"e"}'
  take: {"at": "2027-01-02T19:12:52+00:00", "digest": "4f9f0385f37a", "wait": 5, "ms": "6"} # crc 7dffb9c7
