---
mockllm: 1
http: POST /v1beta/interactions
body: '{"input":"Is Paris warm?","model":"m","tools":[{"name":"weather","type":"function"}]}'
request: {}
end: complete
wire:
  at: "2027-01-04T15:25:02+00:00"
  digest: ee5f3e01315a
  status: 200
  headers:
    content-type: application/json
  wait: 1
  ms: "1"
  tail: 1
  shapes:
    - |-
      {
        "id": "v1_ParisfirstCallQx7Lm2Zp9",
        "status": "requires_action",
        "usage": {
          "total_tokens": 31,
          "total_input_tokens": 12,
          "total_output_tokens": 7,
          "total_thought_tokens": 12
        },
        "steps": [
          {
            "id": "callfirst",
            "type": "function_call",
            "name": "weather",
            "arguments": {
              "city": "Paris"
            }
          }
        ]
      }
# crc 139c111e
---
mockllm: 1
http: POST /v1beta/interactions
body: '{"input":[{"call_id":"callfirst","name":"weather","result":"mild","type":"function_result"}],"model":"m","previous_interaction_id":"v1_ParisfirstCallQx7Lm2Zp9","stream":true,"tools":[{"name":"weather","type":"function"}]}'
request: {}
end: complete
wire:
  at: "2027-01-04T15:25:02+00:00"
  digest: fb9bdfe26e1f
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  wait: 2
  ms: 2 0x7
  order: 0 1 2 3x2 4 5 6
  noise: '"Paris is mild" " in the first run."'
  separator: "\n\n"
  shapes:
    - |-
      event: interaction.created
      data: {"interaction":{"id":"v1_ParisfirstAnswerQx7Lm2Zp9","status":"in_progress"},"event_type":"interaction.created"}
    - |-
      event: interaction.status_update
      data: {"interaction_id":"v1_ParisfirstAnswerQx7Lm2Zp9","status":"in_progress","event_type":"interaction.status_update"}
    - |-
      event: step.start
      data: {"index":0,"step":{"type":"model_output"},"event_type":"step.start"}
    - |-
      event: step.delta
      data: {"index":0,"delta":{"text":{{noise}},"type":"text"},"event_type":"step.delta"}
    - |-
      event: step.stop
      data: {"index":0,"event_type":"step.stop"}
    - |-
      event: interaction.completed
      data: {"interaction":{"id":"v1_ParisfirstAnswerQx7Lm2Zp9","status":"completed","usage":{"total_tokens":31,"total_input_tokens":12,"total_output_tokens":7,"total_thought_tokens":12}},"event_type":"interaction.completed"}
    - |-
      event: done
      data: [DONE]
# crc fd390854
---
mockllm: 1
http: POST /v1beta/interactions
body: '{"input":"Is Oslo warm?","model":"m","tools":[{"name":"weather","type":"function"}]}'
request: {}
end: complete
wire:
  at: "2027-01-04T15:25:02+00:00"
  digest: e9a0f4a7551f
  status: 200
  headers:
    content-type: application/json
  wait: 1
  ms: "1"
  shapes:
    - |-
      {
        "id": "v1_OslofirstCallQx7Lm2Zp9",
        "status": "requires_action",
        "usage": {
          "total_tokens": 31,
          "total_input_tokens": 12,
          "total_output_tokens": 7,
          "total_thought_tokens": 12
        },
        "steps": [
          {
            "id": "callfirst",
            "type": "function_call",
            "name": "weather",
            "arguments": {
              "city": "Oslo"
            }
          }
        ]
      }
# crc c99987cd
---
mockllm: 1
http: POST /v1beta/interactions
body: '{"input":[{"call_id":"callfirst","name":"weather","result":"mild","type":"function_result"}],"model":"m","previous_interaction_id":"v1_OslofirstCallQx7Lm2Zp9","stream":true,"tools":[{"name":"weather","type":"function"}]}'
request: {}
end: complete
wire:
  at: "2027-01-04T15:25:02+00:00"
  digest: 17ce25269a1c
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  wait: 1
  ms: 1 0x7
  order: 0 1 2 3x2 4 5 6
  noise: '"Oslo is mild" " in the first run."'
  separator: "\n\n"
  shapes:
    - |-
      event: interaction.created
      data: {"interaction":{"id":"v1_OslofirstAnswerQx7Lm2Zp9","status":"in_progress"},"event_type":"interaction.created"}
    - |-
      event: interaction.status_update
      data: {"interaction_id":"v1_OslofirstAnswerQx7Lm2Zp9","status":"in_progress","event_type":"interaction.status_update"}
    - |-
      event: step.start
      data: {"index":0,"step":{"type":"model_output"},"event_type":"step.start"}
    - |-
      event: step.delta
      data: {"index":0,"delta":{"text":{{noise}},"type":"text"},"event_type":"step.delta"}
    - |-
      event: step.stop
      data: {"index":0,"event_type":"step.stop"}
    - |-
      event: interaction.completed
      data: {"interaction":{"id":"v1_OslofirstAnswerQx7Lm2Zp9","status":"completed","usage":{"total_tokens":31,"total_input_tokens":12,"total_output_tokens":7,"total_thought_tokens":12}},"event_type":"interaction.completed"}
    - |-
      event: done
      data: [DONE]
# crc 55e73980
