# Recorded from a stand-in provider, stand-in.js.
---
mockllm: 2
http: POST /v1/embeddings
body: '{"encoding_format":"float","input":["Returns: send an item back within 30 days.","Delivery: an order takes two days to arrive."],"model":"embedding-test"}'
request: {}
end: complete
wire:
  at: "2027-01-04T15:29:55+00:00"
  digest: 38da67ecf383
  origin: http://127.0.0.1:45843
  upstream: http://127.0.0.1:45843
  status: 200
  headers:
    content-type: application/json
  wait: 10
  ms: "10"
  tail: 1
  shapes:
    - '{"object":"list","data":[{"object":"embedding","index":0,"embedding":[1,0]},{"object":"embedding","index":1,"embedding":[0,1]}],"model":"embedding-test"}'
# crc 63172a48
