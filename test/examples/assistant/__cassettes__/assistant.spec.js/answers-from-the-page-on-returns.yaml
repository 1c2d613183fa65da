# Recorded from a stand-in provider, stand-in.js.
---
mockllm: 2
http: POST /v1/embeddings
body: '{"encoding_format":"float","input":["Can I send it back?"],"model":"embedding-test"}'
request: {}
end: complete
wire:
  at: "2027-01-04T15:30:02+00:00"
  digest: 99371ccb82eb
  origin: http://127.0.0.1:45843
  upstream: http://127.0.0.1:45843
  status: 200
  headers:
    content-type: application/json
  wait: 4
  ms: "4"
  shapes:
    - '{"object":"list","data":[{"object":"embedding","index":0,"embedding":[1,0]}],"model":"embedding-test"}'
# crc 44207785
---
mockllm: 2
ref: 44d8db3c
turn: 1
step: 0
prompt: "Give this a title: Can I send it back?"
request:
  api: openai-chat
  model: gpt-test
  stream: false
reply:
  - text: A question
id: chatcmpl-7c9d7221582931c4
finish: stop
usage: {input: 10, output: 2}
end: complete
wire:
  at: "2027-01-04T15:30:02+00:00"
  digest: 26600ad07014
  origin: http://127.0.0.1:45843
  upstream: http://127.0.0.1:45843
  status: 200
  headers:
    content-type: application/json
  wait: 58
  ms: "58"
  shapes:
    - '{"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":{{next 0.text}},"refusal":null}}]}'
# crc e78636e9
---
mockllm: 2
ref: 1915ebb3
turn: 1
step: 0
prompt: Can I send it back?
request:
  api: openai-chat
  model: gpt-test
  stream: true
  tools: ["findOrder"]
  params: {"tool_choice": "auto"}
  definitionsId: e0c49f2bf792
  definitions:
    - {"type": "function", "function": {"name": "findOrder", "description": "The customer's latest order", "parameters": {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": {}, "additionalProperties": false}}}
  systemId: fe7b3a390bb1
  system: "You help the customers of a shop. Returns: send an item back within 30 days."
reply:
  - text: Yes, within 30 days.
id: chatcmpl-bc327d3c03b839d1
finish: stop
usage: {input: 10, output: 4}
end: complete
wire:
  at: "2027-01-04T15:30:02+00:00"
  digest: d5866ee14991
  origin: http://127.0.0.1:45843
  upstream: http://127.0.0.1:45843
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  wait: 17
  ms: 17 0x7
  cuts:
    0.text: 4 7 3 6
  order: 0 1x4 2 3 4
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[],"usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}}}'
    - "data: [DONE]"
# crc c91bdc0d
