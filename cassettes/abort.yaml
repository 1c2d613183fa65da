# Recorded from the stand-in provider in src/demo, not from a real model.
---
mockllm: 2
ref: 87fb1287
turn: 1
step: 0
prompt: Count to a hundred.
request:
  api: openai-chat
  model: stand-in
  stream: true
reply:
  - text: 1 2 3 4
end: abort
wire:
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
  take: {"at": "2027-01-02T19:03:31+00:00", "digest": "8ad95410c4e2", "wait": 252, "ms": "252 99 100x3", "tail": 2, "cuts": {"0.text": "1 2x3"}, "order": "0 1x4", "id": "chatcmpl-15c6981a9c5f3aa4", "values": "1735689600"} # crc 9d4720cf
