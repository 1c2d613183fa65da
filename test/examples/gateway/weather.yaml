# Written by hand. Each request's own API renders these, so they serve Chat and Anthropic alike.
marker: U1-weather
step: 0
reply:
  - reasoning: I need the forecast first.
  - tool: forecast
    args: { city: Paris }
usage: { input: 60, output: 18, cost: 0.25 }
---
marker: U1-weather
step: 1
reply: It is sunny in Paris.
usage: { input: 90, output: 7, cost: 0.5 }
---
# A model that never stops calling its tool.
marker: U1-loop
repeat: true
tool: forecast
args: { city: Nowhere }
usage: { input: 10, output: 5 }
