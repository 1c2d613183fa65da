# Recorded from a stand-in provider, test/plugins/stand-in.js.
---
mockllm: 2
ref: 706b4212
marker: U1-planets
turn: 1
step: 0
prompt: U1-planets List the planets
request:
  api: openai-chat
  model: gpt-test
  stream: true
reply:
  - text: Mercury, Venus,
end: drop
wire:
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
  take: {"at": "2027-01-02T19:03:28+00:00", "digest": "ae3f4362edc7", "wait": 1, "ms": "1 20 21", "tail": 21, "cuts": {"0.text": "8 7"}, "order": "0 1x2", "id": "chatcmpl-1"} # crc 3fd0ad3a
