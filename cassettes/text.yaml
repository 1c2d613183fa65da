# Recorded from the stand-in provider in src/demo, not from a real model.
---
mockllm: 1
prompt: What are tides?
turn: 1
step: 0
request:
  api: openai-chat
  model: stand-in
  stream: true
reply:
  - text: Tides are the rise and fall of the sea, caused by the pull of the Moon and the Sun.
id: chatcmpl-e24b411931242ca0
finish: stop
end: complete
wire:
  at: "2027-01-02T11:18:30+00:00"
  digest: 3c1eaf97affe
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  wait: 260
  ms: 260 21 25x2 24 26 25 24 25 26 25x3 24 25x2 26 25 24 26 0x2
  cuts:
    0.text: 5 4x2 5 4 5 3 4 5 7 3 4 5 3 4 5 4x2 5
  order: 0 1x19 2 3
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":1735689600,"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"stand-in","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc 924d7d84
