# Recorded from the stand-in provider in src/demo, not from a real model.
---
mockllm: 2
ref: "97912509"
turn: 1
step: 0
prompt: Is 91 prime?
request:
  api: anthropic
  model: stand-in
  stream: true
  params: {"max_tokens": 2048, "thinking": {"type": "enabled", "budget_tokens": 1024}}
reply:
  - reasoning: 91 is 7 times 13, so it has other factors.
    signature: bW9ja2xsbTpkNmRjMDMzZWVhNDU1YWFlM2Y5ODA2OTJkZWZhMTRhNGQ0MzI4NmU0
  - text: No. 91 = 7 × 13.
finish: end_turn
usage: {input: 10, output: 16}
end: complete
wire:
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  separator: "\n\n"
  shapes:
    - |-
      event: message_start
      data: {"type":"message_start","message":{"id":{{id}},"type":"message","role":"assistant","model":"stand-in","content":[],"stop_reason":null,"usage":{"input_tokens":{{usage.input}},"output_tokens":{{take 0}}},"stop_sequence":null}}
    - |-
      event: content_block_start
      data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking","signature":"","thinking":""}}
    - |-
      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":{{next 0.reasoning}}}}
    - |-
      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":{{next 0.signature}}}}
    - |-
      event: content_block_stop
      data: {"type":"content_block_stop","index":{{noise}}}
    - |-
      event: content_block_start
      data: {"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}
    - |-
      event: content_block_delta
      data: {"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":{{next 1.text}}}}
    - |-
      event: message_delta
      data: {"type":"message_delta","delta":{"stop_reason":{{finish}},"stop_sequence":null},"usage":{"input_tokens":{{usage.input}},"output_tokens":{{usage.output}}}}
    - |-
      event: message_stop
      data: {"type":"message_stop"}
  take: {"at": "2027-01-02T19:03:30+00:00", "digest": "a2910631dcb4", "wait": 251, "ms": "251 0 25 24 25 26 24 25x5 0x3 25x5 26 0x3", "cuts": {"0.reasoning": "2 3 2 6 4 3x2 4 6 9", "1.text": "3x2 2x3 4"}, "order": "0 1 2x10 3 4 5 6x6 4 7 8", "noise": "0 1", "id": "msg_6e19c35ac73c49e7", "values": "0"} # crc 3cebb069
