name: Format 1
timeZone: UTC
smtp: {host: 127.0.0.1, port: MAIL_PORT, from: plant@example.com}

devices:
  - {name: plc, kind: standIn}
  - name: historian
    kind: piWebApi
    url: PI_URL
    streams: [{name: flow, piPath: '\\PI01\Flow'}]

tags:
  - {path: Oven.Temp, type: float, initial: 20}
  - {path: Oven.Valve, device: plc, address: valve, type: bool, writable: true}
  - {path: Oven.Failed, device: plc, address: failed, type: bool, writable: true}
  - {path: Oven.Mean, type: float, initial: 0}
  - {path: Press.Counter, type: int, initial: 0}
  - {path: Press.Parts, counter: {path: Press.Counter}, resetOn: "* * * * *"}
  - {path: Recipe, type: json, initial: {}}

workflows:
  - name: Oven hot
    triggers: [{kind: tagEdge, path: Oven.Temp, operator: ">", threshold: 250}]
    steps: [{kind: email, to: shift@example.com, subject: "Oven at {{ value }} °C", expireAfterMs: 86400000}]
  - name: Mean
    triggers: [{kind: tagValue, path: Oven.Temp, operator: ">", threshold: 0}]
    steps:
      - {kind: aggregate, count: 4, as: window}
      - {kind: write, path: Oven.Mean, value: "{{ window.avg }}"}
  - name: Purge
    triggers: [{kind: messageReceived, name: purge}, {kind: messageReceived, name: next, whenBusy: queue}]
    steps: [{kind: write, path: Oven.Valve, value: true}, {kind: delay, ms: 86400000}]
    finally: [{kind: write, path: Oven.Valve, value: false}]
  - name: Fails
    triggers: [{kind: manual}]
    steps: [{kind: fail, message: no gas}]
    failureTag: Oven.Failed
  - name: Flow
    triggers: [{kind: piWebApi, connection: historian, stream: flow}]
    steps: [{kind: log, message: "{{ $trigger.result.value }}"}]
  - name: Paused
    triggers: [{kind: schedule, type: timeOfDay}]
    steps: [{kind: stop}]

jobs:
  - {name: Hourly, schedule: "0 * * * *", action: {kind: script, script: "console.log('ran'); return 7"}}

alarms:
  - {name: Overheated, path: Oven.Temp, operator: ">", threshold: 280, onRaise: [{kind: delay, ms: 86400000}]}
