name: The average slides over five minutes and leaves out bad values
steps:
  - advance: 1m
  - piEvent: {connection: historian, stream: kilnTemp, value: 300}
  - advance: 3m
  - piEvent: {connection: historian, stream: kilnTemp, value: 310}
  - advance: 1m
  - piEvent: {connection: historian, stream: kilnTemp, value: {name: I/O Timeout, code: 246, isSystem: true}, good: false}
  - advance: 2m
  - piEvent: {connection: historian, stream: kilnTemp, value: 330}
  - advance: 1s
  - expect:
      published:
        - {topic: kiln/2/shell/average, payload: {average: 300, values: 1}}
        - {payload: {average: 305, values: 2}}
        - {payload: {average: 305, values: 2}}
        - {payload: {average: 320, values: 2}}
      errors: []
---
name: Nothing is lost through a broker outage and a crash
steps:
  - advance: 1m
  - offline: broker
  - piEvent: {connection: historian, stream: kilnTemp, value: 300}
  - advance: 1m
  - restart:
      crash: true
      downFor: 1m
      meanwhile:
        - piEvent: {connection: historian, stream: kilnTemp, value: 310}
  - piEvent: {connection: historian, stream: kilnTemp, value: 320}
  - expect: {published: []}
  - online: broker
  - advance: 1m
  - expect:
      published: [payload: {average: 300}, payload: {average: 305}, payload: {average: 310}]
