# Recorded from a stand-in provider, stand-in.js.
---
mockllm: 2
ref: ee75d072
turn: 1
step: 0
prompt: "Give this a title: Is the lamp red?"
request:
  api: openai-chat
  model: gpt-test
  stream: false
reply:
  - text: About the lamp
id: chatcmpl-7c9d7221582931c4
finish: stop
usage: {input: 10, output: 3}
end: complete
wire:
  at: "2027-01-04T15:30:01+00:00"
  digest: ee97d384d6f0
  origin: http://127.0.0.1:45843
  upstream: http://127.0.0.1:45843
  status: 200
  headers:
    content-type: application/json
  wait: 13
  ms: "13"
  shapes:
    - '{"id":{{id}},"created":1735689600,"model":"gpt-test","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":{{next 0.text}},"refusal":null}}]}'
# crc 224fc2ad
