# Recorded from a stand-in provider, stand-in.js.
---
mockllm: 2
http: POST /v1/embeddings
body: '{"encoding_format":"float","input":["Where is my order?"],"model":"embedding-test"}'
request: {}
end: complete
wire:
  at: "2027-01-04T15:29:59+00:00"
  digest: 231b01059f62
  origin: http://127.0.0.1:45843
  upstream: http://127.0.0.1:45843
  status: 200
  headers:
    content-type: application/json
  wait: 65
  ms: "65"
  shapes:
    - '{"object":"list","data":[{"object":"embedding","index":0,"embedding":[0,1]}],"model":"embedding-test"}'
# crc 7810f095
---
mockllm: 2
ref: 894e34d8
turn: 1
step: 0
prompt: "Give this a title: Where is my order?"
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
  at: "2027-01-04T15:29:59+00:00"
  digest: d1dcdb7009a5
  origin: http://127.0.0.1:45843
  upstream: http://127.0.0.1:45843
  status: 200
  headers:
    content-type: application/json
  wait: 290
  ms: "290"
  shapes:
    - '{"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":{{next 0.text}},"refusal":null}}]}'
# crc d860fc64
---
mockllm: 2
ref: f2e23fc2
turn: 1
step: 0
prompt: Where is my order?
request:
  api: openai-chat
  model: gpt-test
  stream: true
  tools: ["findOrder"]
  params: {"tool_choice": "auto"}
  definitionsId: e0c49f2bf792
  definitions:
    - {"type": "function", "function": {"name": "findOrder", "description": "The customer's latest order", "parameters": {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": {}, "additionalProperties": false}}}
  systemId: b066b4e27e94
  system: "You help the customers of a shop. Delivery: an order takes two days to arrive."
reply:
  - tool: findOrder
    id: call_8d6c06d69043002b0
    args: "{}"
id: chatcmpl-8d6c06d69043002b
finish: tool_calls
usage: {input: 10, output: 1}
end: complete
wire:
  at: "2027-01-04T15:30:00+00:00"
  digest: 873155f8a183
  origin: http://127.0.0.1:45843
  upstream: http://127.0.0.1:45843
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  wait: 200
  ms: 200 0x5
  order: 0 1 2 3 4 5
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":{{0.id}},"type":"function","function":{"name":{{0.tool}},"arguments":""}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":{{next 0.args}}}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[],"usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}}}'
    - "data: [DONE]"
# crc eb85efae
---
mockllm: 2
ref: 10dbddf6
continues: f2e23fc2
turn: 1
step: 1
later:
  - result: '{"item":"a kettle","status":"on its way"}'
    of: findOrder
request:
  api: openai-chat
  model: gpt-test
  stream: true
  tools: ["findOrder"]
  params: {"tool_choice": "auto"}
  definitionsId: e0c49f2bf792
  systemId: b066b4e27e94
reply:
  - text: You ordered a kettle. It is on its way.
id: chatcmpl-dbcfc96fa3898bf6
finish: stop
usage: {input: 10, output: 9}
end: complete
wire:
  at: "2027-01-04T15:30:00+00:00"
  digest: a1b559defce5
  origin: http://127.0.0.1:45843
  upstream: http://127.0.0.1:45843
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  wait: 51
  ms: 51 0x12
  cuts:
    0.text: 3 8 2 8 3x3 4 5
  order: 0 1x9 2 3 4
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion.chunk","choices":[],"usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}}}'
    - "data: [DONE]"
# crc 30154266
