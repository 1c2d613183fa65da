# Recorded from a stand-in provider by release 0.1.0. Never record or edit this file again.
---
mockllm: 1
marker: U1-a1b2
prompt: U1-a1b2 Read /tmp/job-A1b2C3/notes
turn: 1
step: 0
request:
  api: openai-chat
  model: m
  stream: true
  tools: ["read"]
  params: { "temperature": 0 }
  digests: { "tools": "4f03ae36" }
  values: [{ "value": "/tmp/job-A1b2C3", "kind": "folder", "in": "words", "after": " Read ", "nth": [0, 1] }]
  systemId: 213c22ed7234
  system: Be brief.
reply:
  - reasoning: Look first.
  - text: Reading <the> file…
  - tool: read
    id: call_1cf92dd5e41a73f62
    args: '{"path":"/tmp/job-A1b2C3/notes"}'
id: chatcmpl-1cf92dd5e41a73f6
finish: tool_calls
end: complete
wire:
  at: "2027-01-02T11:37:56+00:00"
  digest: 3ffd73a7f147
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  wait: 22
  ms: 23 0x13
  cuts:
    0.reasoning: 4 7
    1.text: 7 6x2
    2.args: 8x4
  order: 0 1x2 2 3x3 4 5x4 6 7
  separator: "\n\n"
  shapes:
    - 'data: {"id":{{id}},"created":1735689600,"model":"m","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"m","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"reasoning":{{next 0.reasoning}},"reasoning_details":[{"type":"reasoning.text","text":{{same 0.reasoning}},"index":0}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"m","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"reasoning":null},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"m","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":{{next 1.text}}},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"m","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":{{2.id}},"type":"function","function":{"name":{{2.tool}},"arguments":""}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"m","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":{{next 2.args}}}}]},"finish_reason":null}]}'
    - 'data: {"id":{{id}},"created":1735689600,"model":"m","object":"chat.completion.chunk","choices":[{"delta":{},"index":0,"finish_reason":{{finish}}}]}'
    - "data: [DONE]"
# crc 1581914a
---
mockllm: 1
marker: U1-a1b2
prompt: U1-a1b2 Read /tmp/job-A1b2C3/notes
turn: 1
step: 1
request:
  api: openai-chat
  model: m
  stream: false
  tools: ["read"]
  digests: { "tools": "4f03ae36", "history": "933a0d38", "results": "2cf24dba" }
  systemId: 213c22ed7234
reply:
  - text: It says hello.
id: chatcmpl-88337b632e72f17c
finish: stop
usage: { input: 10, output: 3 }
end: complete
wire:
  at: "2027-01-02T11:37:56+00:00"
  digest: dd3b71c95058
  status: 200
  headers:
    content-type: application/json
  wait: 3
  ms: "3"
  shapes:
    - '{"id":{{id}},"created":1735689600,"model":"m","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":{{next 0.text}},"refusal":null}}]}'
# crc 7967cd4c
---
mockllm: 1
marker: U1-a1b2
prompt: U1-a1b2 Read /tmp/job-A1b2C3/notes
turn: 1
step: 0
request:
  api: openai-responses
  model: m
  stream: true
  values: [{ "value": "/tmp/job-A1b2C3", "kind": "folder", "in": "words", "after": " Read ", "nth": [0, 1] }]
reply:
  - reasoning: Look first.
  - text: Reading <the> file…
  - tool: read
    id: call_a3af56bb052f49122
    args: '{"path":"/tmp/job-A1b2C3/notes"}'
id: resp_a3af56bb052f4912
finish: completed
usage: { input: 10, output: 9, cached: 0 }
end: complete
wire:
  at: "2027-01-02T11:37:56+00:00"
  digest: 1292f35701ad
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  wait: 5
  ms: 5 0x24
  cuts:
    0.reasoning: 4 7
    1.text: 7 6x2
    2.args: 8x4
  order: 0 1 2 3 4x2 5 6 7 8 9 10x3 11 12 13 14 15x4 16 17 18
  separator: "\n\n"
  shapes:
    - |-
      event: response.created
      data: {"type":"response.created","sequence_number":{{count 0}},"response":{"id":{{id}},"object":"response","created_at":1735689600,"status":"in_progress","error":null,"incomplete_details":null,"model":"m","output":[],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":null}}
    - |-
      event: response.in_progress
      data: {"type":"response.in_progress","sequence_number":{{count 0}},"response":{"id":{{id}},"object":"response","created_at":1735689600,"status":"in_progress","error":null,"incomplete_details":null,"model":"m","output":[],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":null}}
    - |-
      event: response.output_item.added
      data: {"type":"response.output_item.added","sequence_number":{{count 0}},"output_index":0,"item":{"id":"rs_a3af56bb052f49120","type":"reasoning","summary":[]}}
    - |-
      event: response.reasoning_summary_part.added
      data: {"type":"response.reasoning_summary_part.added","sequence_number":{{count 0}},"item_id":"rs_a3af56bb052f49120","output_index":0,"summary_index":0,"part":{"type":"summary_text","text":""}}
    - |-
      event: response.reasoning_summary_text.delta
      data: {"type":"response.reasoning_summary_text.delta","sequence_number":{{count 0}},"item_id":"rs_a3af56bb052f49120","output_index":0,"summary_index":0,"delta":{{next 0.reasoning}}}
    - |-
      event: response.reasoning_summary_text.done
      data: {"type":"response.reasoning_summary_text.done","sequence_number":{{count 0}},"item_id":"rs_a3af56bb052f49120","output_index":0,"summary_index":0,"text":{{0.reasoning}}}
    - |-
      event: response.reasoning_summary_part.done
      data: {"type":"response.reasoning_summary_part.done","sequence_number":{{count 0}},"item_id":"rs_a3af56bb052f49120","output_index":0,"summary_index":0,"part":{"type":"summary_text","text":{{0.reasoning}}}}
    - |-
      event: response.output_item.done
      data: {"type":"response.output_item.done","sequence_number":{{count 0}},"output_index":0,"item":{"id":"rs_a3af56bb052f49120","type":"reasoning","summary":[{"type":"summary_text","text":{{0.reasoning}}}]}}
    - |-
      event: response.output_item.added
      data: {"type":"response.output_item.added","sequence_number":{{count 0}},"output_index":1,"item":{"id":"msg_a3af56bb052f49121","type":"message","status":"in_progress","role":"assistant","content":[]}}
    - |-
      event: response.content_part.added
      data: {"type":"response.content_part.added","sequence_number":{{count 0}},"item_id":"msg_a3af56bb052f49121","output_index":1,"content_index":0,"part":{"type":"output_text","annotations":[],"logprobs":[],"text":""}}
    - |-
      event: response.output_text.delta
      data: {"type":"response.output_text.delta","sequence_number":{{count 0}},"item_id":"msg_a3af56bb052f49121","output_index":1,"content_index":0,"delta":{{next 1.text}},"logprobs":[]}
    - |-
      event: response.output_text.done
      data: {"type":"response.output_text.done","sequence_number":{{count 0}},"item_id":"msg_a3af56bb052f49121","output_index":1,"content_index":0,"text":{{1.text}},"logprobs":[]}
    - |-
      event: response.content_part.done
      data: {"type":"response.content_part.done","sequence_number":{{count 0}},"item_id":"msg_a3af56bb052f49121","output_index":1,"content_index":0,"part":{"type":"output_text","annotations":[],"logprobs":[],"text":{{1.text}}}}
    - |-
      event: response.output_item.done
      data: {"type":"response.output_item.done","sequence_number":{{count 0}},"output_index":1,"item":{"id":"msg_a3af56bb052f49121","type":"message","status":"completed","role":"assistant","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":{{1.text}}}]}}
    - |-
      event: response.output_item.added
      data: {"type":"response.output_item.added","sequence_number":{{count 0}},"output_index":2,"item":{"id":"fc_a3af56bb052f49122","type":"function_call","status":"in_progress","call_id":{{2.id}},"name":{{2.tool}},"arguments":""}}
    - |-
      event: response.function_call_arguments.delta
      data: {"type":"response.function_call_arguments.delta","sequence_number":{{count 0}},"item_id":"fc_a3af56bb052f49122","output_index":2,"delta":{{next 2.args}}}
    - |-
      event: response.function_call_arguments.done
      data: {"type":"response.function_call_arguments.done","sequence_number":{{count 0}},"item_id":"fc_a3af56bb052f49122","output_index":2,"arguments":{{2.args}}}
    - |-
      event: response.output_item.done
      data: {"type":"response.output_item.done","sequence_number":{{count 0}},"output_index":2,"item":{"id":"fc_a3af56bb052f49122","type":"function_call","status":"completed","call_id":{{2.id}},"name":{{2.tool}},"arguments":{{2.args}}}}
    - |-
      event: response.completed
      data: {"type":"response.completed","sequence_number":{{count 0}},"response":{"id":{{id}},"object":"response","created_at":1735689600,"status":{{finish}},"error":null,"incomplete_details":null,"model":"m","output":[{"id":"rs_a3af56bb052f49120","type":"reasoning","summary":[{"type":"summary_text","text":{{0.reasoning}}}]},{"id":"msg_a3af56bb052f49121","type":"message","status":"completed","role":"assistant","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":{{1.text}}}]},{"id":"fc_a3af56bb052f49122","type":"function_call","status":"completed","call_id":{{2.id}},"name":{{2.tool}},"arguments":{{2.args}}}],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":{"input_tokens":{{usage.input}},"input_tokens_details":{"cached_tokens":{{usage.cached}}},"output_tokens":{{usage.output}},"output_tokens_details":{"reasoning_tokens":0},"total_tokens":{{total}}}}}
# crc cfed8467
---
mockllm: 1
marker: U1-a1b2
earlier: ["Hi"]
prompt: U1-a1b2 Read /tmp/job-A1b2C3/notes
turn: 2
step: 0
request:
  api: anthropic
  model: m
  stream: true
  params: { "max_tokens": 9 }
  digests: { "history": "185f8db3" }
  values: [{ "value": "/tmp/job-A1b2C3", "kind": "folder", "in": "words", "after": " Read ", "nth": [0, 1] }]
reply:
  - reasoning: Look first.
    signature: bW9ja2xsbTpjNjgxYzE5MDExYmVlYmU1YTVlMjYyYjk4ZDA1NWE3Mjk5MDliNDc5
  - text: Reading <the> file…
  - tool: read
    id: toolu_dcd82c1bc455fa4a2
    args: '{"path":"/tmp/job-A1b2C3/notes"}'
id: msg_dcd82c1bc455fa4a
finish: tool_use
usage: { input: 10, output: 9 }
end: complete
wire:
  at: "2027-01-02T11:37:56+00:00"
  digest: ff5cf74f0595
  status: 200
  headers:
    content-type: text/event-stream; charset=utf-8
  framing: sse
  wait: 3
  ms: 3 0x18
  cuts:
    0.reasoning: 4 7
    1.text: 7 6x2
    2.args: 8x4
  order: 0 1 2x2 3 4 5 6x3 4 7 8x4 4 9 10
  noise: 0 1 2
  separator: "\n\n"
  shapes:
    - |-
      event: message_start
      data: {"type":"message_start","message":{"id":{{id}},"type":"message","role":"assistant","model":"m","content":[],"stop_reason":null,"usage":{"input_tokens":{{usage.input}},"output_tokens":0},"stop_sequence":null}}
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
      event: content_block_start
      data: {"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":{{2.id}},"name":{{2.tool}},"input":{}}}
    - |-
      event: content_block_delta
      data: {"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":{{next 2.args}}}}
    - |-
      event: message_delta
      data: {"type":"message_delta","delta":{"stop_reason":{{finish}},"stop_sequence":null},"usage":{"input_tokens":{{usage.input}},"output_tokens":{{usage.output}}}}
    - |-
      event: message_stop
      data: {"type":"message_stop"}
# crc be648f82
---
mockllm: 1
marker: U1-a1b2
prompt: U1-a1b2 Read /tmp/job-A1b2C3/notes
turn: 1
step: 0
request:
  api: gemini
  model: m
  stream: true
  values: [{ "value": "/tmp/job-A1b2C3", "kind": "folder", "in": "words", "after": " Read ", "nth": [0, 1] }]
reply:
  - reasoning: Look first.
  - text: Reading <the> file…
  - tool: read
    id: call_1cf92dd5e41a73f62
    args: '{"path":"/tmp/job-A1b2C3/notes"}'
id: 1cf92dd5e41a73f6
finish: STOP
usage: { input: 10, output: 9 }
end: complete
wire:
  at: "2027-01-02T11:37:56+00:00"
  digest: 58f1fc25a5a3
  status: 200
  headers:
    content-type: application/json
  framing: array
  wait: 3
  ms: 4 0x7
  cuts:
    0.reasoning: 4 7
    1.text: 7 6x2
  order: 0 1 2x3 3 4 5
  shapes:
    - '[{"candidates":[{"content":{"parts":[{"text":{{next 0.reasoning}},"thought":true}],"role":"model"},"index":0}],"modelVersion":"m","responseId":{{id}}}'
    - ",\r\n{\"candidates\":[{\"content\":{\"parts\":[{\"text\":{{next 0.reasoning}},\"thought\":true}],\"role\":\"model\"},\"index\":0}],\"modelVersion\":\"m\",\"responseId\":{{id}}}"
    - ",\r\n{\"candidates\":[{\"content\":{\"parts\":[{\"text\":{{next 1.text}}}],\"role\":\"model\"},\"index\":0}],\"modelVersion\":\"m\",\"responseId\":{{id}}}"
    - ",\r\n{\"candidates\":[{\"content\":{\"parts\":[{\"functionCall\":{\"id\":{{2.id}},\"name\":{{2.tool}},\"args\":{{json 2.args}}}}],\"role\":\"model\"},\"index\":0}],\"modelVersion\":\"m\",\"responseId\":{{id}}}"
    - ",\r\n{\"candidates\":[{\"content\":{\"parts\":[{\"text\":\"\"}],\"role\":\"model\"},\"finishReason\":{{finish}},\"index\":0}],\"usageMetadata\":{\"promptTokenCount\":{{usage.input}},\"candidatesTokenCount\":{{usage.output}},\"totalTokenCount\":{{total}}},\"modelVersion\":\"m\",\"responseId\":{{id}}}"
    - "]"
# crc e73565a1
---
mockllm: 1
marker: U1-a1b2
prompt: U1-a1b2 Read /tmp/job-A1b2C3/notes
turn: 1
step: 0
request:
  api: bedrock-converse
  model: m
  stream: true
  values: [{ "value": "/tmp/job-A1b2C3", "kind": "folder", "in": "words", "after": " Read ", "nth": [0, 1] }]
reply:
  - reasoning: Look first.
    signature: bW9ja2xsbTpjNjgxYzE5MDExYmVlYmU1YTVlMjYyYjk4ZDA1NWE3Mjk5MDliNDc5
  - text: Reading <the> file…
  - tool: read
    id: tooluse_1cf92dd5e41a73f62
    args: '{"path":"/tmp/job-A1b2C3/notes"}'
finish: tool_use
usage: { input: 10, output: 9 }
end: complete
wire:
  at: "2027-01-02T11:37:56+00:00"
  digest: 4a82033e98a3
  status: 200
  headers:
    content-type: application/vnd.amazon.eventstream
  framing: aws
  wait: 31
  ms: 31 0x16
  cuts:
    0.reasoning: 4 7
    1.text: 7 6x2
    2.args: 8x4
  order: 0 1x2 2 3 4x3 3 5 6x4 3 7 8
  noise: 0 1 2
  shapes:
    - |-
      :event-type: messageStart
      :content-type: application/json
      :message-type: event

      {"role":"assistant"}
    - |-
      :event-type: contentBlockDelta
      :content-type: application/json
      :message-type: event

      {"contentBlockIndex":0,"delta":{"reasoningContent":{"text":{{next 0.reasoning}}}}}
    - |-
      :event-type: contentBlockDelta
      :content-type: application/json
      :message-type: event

      {"contentBlockIndex":0,"delta":{"reasoningContent":{"signature":{{next 0.signature}}}}}
    - |-
      :event-type: contentBlockStop
      :content-type: application/json
      :message-type: event

      {"contentBlockIndex":{{noise}}}
    - |-
      :event-type: contentBlockDelta
      :content-type: application/json
      :message-type: event

      {"contentBlockIndex":1,"delta":{"text":{{next 1.text}}}}
    - |-
      :event-type: contentBlockStart
      :content-type: application/json
      :message-type: event

      {"contentBlockIndex":2,"start":{"toolUse":{"toolUseId":{{2.id}},"name":{{2.tool}}}}}
    - |-
      :event-type: contentBlockDelta
      :content-type: application/json
      :message-type: event

      {"contentBlockIndex":2,"delta":{"toolUse":{"input":{{next 2.args}}}}}
    - |-
      :event-type: messageStop
      :content-type: application/json
      :message-type: event

      {"stopReason":{{finish}}}
    - |-
      :event-type: metadata
      :content-type: application/json
      :message-type: event

      {"usage":{"inputTokens":{{usage.input}},"outputTokens":{{usage.output}},"totalTokens":{{total}}},"metrics":{"latencyMs":0}}
# crc 79254439
---
mockllm: 1
marker: U1-a1b2
prompt: U1-a1b2 Read /tmp/job-A1b2C3/notes
turn: 1
step: 0
request:
  api: bedrock-anthropic
  model: anthropic.m
  stream: true
  params: { "max_tokens": 9 }
  values: [{ "value": "/tmp/job-A1b2C3", "kind": "folder", "in": "words", "after": " Read ", "nth": [0, 1] }]
reply:
  - reasoning: Look first.
    signature: bW9ja2xsbTpjNjgxYzE5MDExYmVlYmU1YTVlMjYyYjk4ZDA1NWE3Mjk5MDliNDc5
  - text: Reading <the> file…
  - tool: read
    id: toolu_1cf92dd5e41a73f62
    args: '{"path":"/tmp/job-A1b2C3/notes"}'
id: msg_1cf92dd5e41a73f6
finish: tool_use
usage: { input: 10, output: 9 }
end: complete
wire:
  at: "2027-01-02T11:37:56+00:00"
  digest: 17ddc048c7b3
  status: 200
  headers:
    content-type: application/vnd.amazon.eventstream
  framing: aws-chunks
  wait: 6
  ms: 6 0x18
  cuts:
    0.reasoning: 4 7
    1.text: 7 6x2
    2.args: 8x4
  order: 0 1 2x2 3 4 5 6x3 4 7 8x4 4 9 10
  noise: 0 1 2
  shapes:
    - |-
      :event-type: chunk
      :content-type: application/json
      :message-type: event

      {"bytes":{"type":"message_start","message":{"id":{{id}},"type":"message","role":"assistant","model":"anthropic.m","content":[],"stop_reason":null,"usage":{"input_tokens":{{usage.input}},"output_tokens":0},"stop_sequence":null}}}
    - |-
      :event-type: chunk
      :content-type: application/json
      :message-type: event

      {"bytes":{"type":"content_block_start","index":0,"content_block":{"type":"thinking","signature":"","thinking":""}}}
    - |-
      :event-type: chunk
      :content-type: application/json
      :message-type: event

      {"bytes":{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":{{next 0.reasoning}}}}}
    - |-
      :event-type: chunk
      :content-type: application/json
      :message-type: event

      {"bytes":{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":{{next 0.signature}}}}}
    - |-
      :event-type: chunk
      :content-type: application/json
      :message-type: event

      {"bytes":{"type":"content_block_stop","index":{{noise}}}}
    - |-
      :event-type: chunk
      :content-type: application/json
      :message-type: event

      {"bytes":{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}}
    - |-
      :event-type: chunk
      :content-type: application/json
      :message-type: event

      {"bytes":{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":{{next 1.text}}}}}
    - |-
      :event-type: chunk
      :content-type: application/json
      :message-type: event

      {"bytes":{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":{{2.id}},"name":{{2.tool}},"input":{}}}}
    - |-
      :event-type: chunk
      :content-type: application/json
      :message-type: event

      {"bytes":{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":{{next 2.args}}}}}
    - |-
      :event-type: chunk
      :content-type: application/json
      :message-type: event

      {"bytes":{"type":"message_delta","delta":{"stop_reason":{{finish}},"stop_sequence":null},"usage":{"input_tokens":{{usage.input}},"output_tokens":{{usage.output}}}}}
    - |-
      :event-type: chunk
      :content-type: application/json
      :message-type: event

      {"bytes":{"type":"message_stop","amazon-bedrock-invocationMetrics":{"inputTokenCount":10,"outputTokenCount":9,"invocationLatency":0,"firstByteLatency":0}}}
# crc d995746c
---
mockllm: 1
marker: U1-a1b2
prompt: U1-a1b2 Read /tmp/job-A1b2C3/notes
turn: 1
step: 0
request:
  api: ollama
  model: m
  stream: true
  values: [{ "value": "/tmp/job-A1b2C3", "kind": "folder", "in": "words", "after": " Read ", "nth": [0, 1] }]
reply:
  - reasoning: Look first.
  - text: Reading <the> file…
  - tool: read
    id: call_1cf92dd5e41a73f62
    args: '{"path":"/tmp/job-A1b2C3/notes"}'
finish: stop
usage: { input: 10, output: 9 }
end: complete
wire:
  at: "2027-01-02T11:37:57+00:00"
  digest: f42c056f2742
  status: 200
  headers:
    content-type: application/x-ndjson
  framing: ndjson
  wait: 2
  ms: 2 0x6
  cuts:
    0.reasoning: 4 7
    1.text: 7 6x2
  order: 0x2 1x3 2 3
  separator: "\n"
  shapes:
    - '{"model":"m","created_at":"2025-01-01T00:00:00.000Z","message":{"role":"assistant","content":"","thinking":{{next 0.reasoning}}},"done":false}'
    - '{"model":"m","created_at":"2025-01-01T00:00:00.000Z","message":{"role":"assistant","content":{{next 1.text}}},"done":false}'
    - '{"model":"m","created_at":"2025-01-01T00:00:00.000Z","message":{"role":"assistant","content":"","tool_calls":[{"id":{{2.id}},"function":{"name":{{2.tool}},"arguments":{{json 2.args}}}}]},"done":false}'
    - '{"model":"m","created_at":"2025-01-01T00:00:00.000Z","message":{"role":"assistant","content":""},"done":true,"done_reason":{{finish}},"prompt_eval_count":{{usage.input}},"eval_count":{{usage.output}}}'
# crc d49939a5
---
mockllm: 1
prompt: "@err 429"
turn: 1
step: 0
request:
  api: openai-chat
  model: m
  stream: false
end: complete
wire:
  at: "2027-01-02T11:37:57+00:00"
  digest: c8bfbf7b3ab3
  status: 429
  headers:
    content-type: application/json
  wait: 2
  ms: "2"
  shapes:
    - '{"error":{"message":"mockllm: a scripted 429","type":"rate_limit_error","param":null,"code":"rate_limit_exceeded"}}'
# crc 8c5bbe83
---
mockllm: 1
prompt: "A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long prompt. A long pro… [8999 characters: 047381750336 047381750336]"
turn: 1
step: 0
request:
  api: openai-chat
  model: m
  stream: false
reply:
  - reasoning: Look first.
  - text: Reading <the> file…
  - tool: read
    id: call_c62437929e55afbd2
    args: '{"path":"/tmp/job-A1b2C3/notes"}'
id: chatcmpl-c62437929e55afbd
finish: tool_calls
usage: { input: 10, output: 9 }
end: complete
wire:
  at: "2027-01-02T11:37:57+00:00"
  digest: 5998e658d7d1
  status: 200
  headers:
    content-type: application/json
  wait: 2
  ms: "2"
  shapes:
    - '{"id":{{id}},"created":1735689600,"model":"m","object":"chat.completion","usage":{"prompt_tokens":{{usage.input}},"completion_tokens":{{usage.output}},"total_tokens":{{total}}},"choices":[{"index":0,"logprobs":null,"finish_reason":{{finish}},"message":{"role":"assistant","content":{{next 1.text}},"refusal":null,"reasoning":{{next 0.reasoning}},"tool_calls":[{"id":{{2.id}},"type":"function","function":{"name":{{2.tool}},"arguments":{{next 2.args}}}}],"reasoning_details":[{"type":"reasoning.text","text":{{same 0.reasoning}},"index":0}]}}]}'
# crc c74c14b5
---
mockllm: 1
prompt: Spell
turn: 1
step: 0
request:
  api: openai-chat
  model: m
  stream: true
reply:
  - text: <{{<A<{{
end: early
wire:
  at: "2027-01-02T11:37:57+00:00"
  digest: 74d4eecfc004
  status: 200
  headers:
    content-type: text/event-stream
  framing: sse
  wait: 2
  ms: 2 0x3
  cuts:
    0.text: 3 2 3
  order: 0x3 1
  noise: '"ab" 1 "abab" 2 "ababab" 3'
  escapes: <
  spelled:
    "1": '"\u003c\u0041"'
  separator: "\r\n\r\n"
  repeats:
    - '"same same same same same same same same same same same same same same same same same same same same same same same same same same same same same same same same same same same same same same same same "'
  shapes:
    - 'data: {"n":{{count 1}},"x":{{repeat 0}},"pad":{{noise}},"choices":[{"delta":{"content":{{next 0.text}}}}]{{pad}}}'
    - 'data: {"cut{{unfinished}}'
# crc 0499773f
---
mockllm: 1
http: POST /v1/audio/speech
body: '{"input":"Say it"}'
request: {}
end: complete
wire:
  at: "2027-01-02T11:37:57+00:00"
  digest: a03145d6261e
  status: 200
  headers:
    content-type: audio/mpeg
  wait: 1
  ms: "2"
  shapes:
    - base64: //sAAQLI
# crc 309d5c9b
