# Recorded from a stand-in provider, test/plugins/stand-in.js.
---
mockllm: 2
ref: 33fb859b
marker: U1-story
turn: 1
step: 0
prompt: U1-story Tell me a long story
request:
  api: openai-chat
  model: gpt-test
  stream: true
reply:
  - text: Once upon a time, far from here,
end: abort
wire:
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
  take: {"at": "2027-01-02T19:03:26+00:00", "digest": "d2928b1eed89", "wait": 1, "ms": "1 20x2 21 20 21 20 22", "tail": 20, "cuts": {"0.text": "4 5 2 6 4 5 6"}, "order": "0 1x7", "id": "chatcmpl-1"} # crc d8ec8034
