---
mockllm: 1
http: POST /v1/completions
body: '{"model":"m","prompt":"def add(a, b):\n    ","suffix":"\nprint(add(1, 2))"}'
request: {}
end: complete
wire:
  at: "2027-01-04T15:25:01+00:00"
  digest: f0efc95fccee
  status: 200
  headers:
    content-type: application/json
  wait: 13
  ms: "13"
  tail: 1
  shapes:
    - |-
      {
        "id": "cmpl-1",
        "choices": [
          {
            "text": "Said in the first run.",
            "index": 0,
            "finish_reason": "stop"
          }
        ]
      }
# crc bb37975c
---
mockllm: 1
http: POST /v1/completions
body: '{"model":"m","prompt":"Once upon a time","stream":true}'
request: {}
end: complete
wire:
  at: "2027-01-04T15:25:02+00:00"
  digest: 4afc3d125d6b
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  wait: 12
  ms: 13 0
  order: 0 1
  separator: "\n\n"
  shapes:
    - 'data: {"id":"cmpl-1","object":"text_completion","choices":[{"text":"Said in the first run.","index":0,"finish_reason":"stop"}]}'
    - "data: [DONE]"
# crc debd552b
---
mockllm: 1
http: POST /v1/completions
body: '{"model":"m","prompt":"Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on. Go on and on.… [9825 characters: 3da910cbbcfc 3da910cbbcfc]'
request: {}
end: complete
wire:
  at: "2027-01-04T15:25:02+00:00"
  digest: 4cfc1c41e4e2
  status: 200
  headers:
    content-type: application/json
  wait: 2
  ms: "2"
  shapes:
    - |-
      {
        "id": "cmpl-1",
        "choices": [
          {
            "text": "Said in the first run.",
            "index": 0,
            "finish_reason": "stop"
          }
        ]
      }
# crc 4bcd2750
