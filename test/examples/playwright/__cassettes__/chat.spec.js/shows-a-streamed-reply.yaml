# Recorded from a stand-in provider, test/plugins/stand-in.js.
---
mockllm: 2
ref: 2761bfc9
turn: 1
step: 0
prompt: Say hello
request:
  api: openai-chat
  model: gpt-test
  stream: true
reply:
  - text: Hello! How can I help?
finish: stop
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{"content":{{next 0.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"object":"chat.completion.chunk","model":"gpt-test","choices":[{"index":0,"delta":{},"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
  take: {"at": "2027-01-02T19:03:26+00:00", "digest": "203a06060687", "wait": 5, "ms": "5 19 18 21 20x2 21 0", "tail": 1, "cuts": {"0.text": "6 4x2 2 6"}, "order": "0 1x5 2 3", "id": "chatcmpl-1"} # crc a4baff35
