# Recorded from a stand-in provider, test/plugins/stand-in.js.
---
mockllm: 1
marker: U1-story
prompt: U1-story Tell me a long story
turn: 1
step: 0
request:
  api: openai-chat
  model: gpt-test
  stream: true
reply:
  - text: Once upon a time, far from here,
id: chatcmpl-1
end: abort
wire:
  at: "2027-01-02T11:18:57+00:00"
  digest: d2928b1eed89
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  wait: 5
  ms: 5 25 16 20 22 19 21 20
  tail: 65
  cuts:
    0.text: 4 5 2 6 4 5 6
  order: 0 1x7
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
# crc 6fb6ded4
