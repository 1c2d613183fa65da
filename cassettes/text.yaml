# Recorded from the stand-in provider in src/demo, not from a real model.
---
mockllm: 2
ref: d9bc73c4
turn: 1
step: 0
prompt: What are tides?
request:
  api: openai-chat
  model: stand-in
  stream: true
reply:
  - text: Tides are the rise and fall of the sea, caused by the pull of the Moon and the Sun.
finish: stop
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
  take: {"at": "2027-01-02T19:03:29+00:00", "digest": "3c1eaf97affe", "wait": 258, "ms": "258 24 20 25 24 26 24 25x9 24 26 25x2 0x2", "cuts": {"0.text": "5 4x2 5 4 5 3 4 5 7 3 4 5 3 4 5 4x2 5"}, "order": "0 1x19 2 3", "id": "chatcmpl-e24b411931242ca0", "values": "1735689600"} # crc f1291d35
