# Recorded from the stand-in provider in src/demo, not from a real model.
---
mockllm: 2
ref: 9b1ead05
turn: 1
step: 0
prompt: Tell me about the tunnel.
request:
  api: openai-chat
  model: stand-in
  stream: true
reply:
  - text: The train entered the tunnel
end: drop
wire:
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":{{take 0}},"model":"stand-in","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
  take: {"at": "2027-01-02T19:03:31+00:00", "digest": "10ddcad54398", "wait": 252, "ms": "252 24 26 24 25x2", "tail": 102, "cuts": {"0.text": "3 6 8 4 7"}, "order": "0 1x5", "id": "chatcmpl-876d492e803ea60a", "values": "1735689600"} # crc 8063c36d
