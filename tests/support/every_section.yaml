name: Every section
timeZone: Europe/Brussels
retention: {days: 30, runs: 500}
smtp: {host: 127.0.0.1, port: 1, from: Plant <plant@example.com>, auth: {username: plant, password: typed-smtp}}
outbox: {items: 100, expireAfterMs: 3600000}
mesh:
  url: ["nats://127.0.0.1:1"]
  auth: {kind: token, token: typed-nats}
  peers:
    - {name: Paint shop, key: "tw1g3r3eonoawvkvwsmaktfno3ntunt57bkaeglfcqcvcijqwvvds3w47ui"}

devices:
  - {name: plc, kind: modbus, host: 127.0.0.1, port: 1}
  - {name: packer, kind: opcua, url: "opc.tcp://127.0.0.1:1", security: none}
  - {name: broker, kind: mqtt, host: 127.0.0.1, port: 1}
  - name: historian
    kind: piWebApi
    url: http://127.0.0.1:1/piwebapi
    auth: {kind: basic, username: reader, password: typed-pi}
    streams: [{name: kiln, piPath: '\\AF01\Works|Shell', pollSeconds: 5}]

tags:
  - {path: Temp, device: plc, address: 40001, type: float32, order: CDAB, scale: 0.1, deadband: 0.5, unit: °C}
  - {path: Fan, device: plc, address: "00001", writable: true}
  - {path: Speed, device: packer, address: "nsu=urn:packer;s=Speed"}
  - {path: Humidity, device: broker, address: hall/climate, field: humidity, type: float}
  - {path: Count, type: int, initial: 0, min: 0}
  - {path: Lot, type: string, initial: "007"}
  - {path: Recipe, type: json, initial: {steps: [1, "2", null, 1.0], "on": "no"}}
  - {path: Failed, type: bool, initial: false}
  - {path: Parts, counter: {path: Count, rollsOverAt: 10000}, resetOn: "0 6,14,22 * * *"}
  - {path: Idle, timeInState: {path: Failed, threshold: false}}

workflows:
  - name: Report
    failureTag: Failed
    triggers:
      - {kind: schedule, type: timeOfDay, time: "06:00"}
      - {kind: messageReceived, name: report, steps: [{kind: reply, value: "{{ tag('Parts') }}"}]}
    steps:
      - kind: forEachPeriod
        tags: {parts: Parts}
        steps: [{kind: appendFile, file: parts.csv, row: {parts: "{{ period.parts }}"}}]
      - {kind: email, to: foreman@example.com, subject: "{{ now() | date('%d %B') }}"}
      - {kind: http, deliver: durable, url: "http://127.0.0.1:1/x", headers: {X-Key: {secret: MES}}, json: {a: null}}
      - {kind: mqttPublish, device: broker, topic: a/b, payload: {lot: "{{ tag('Lot') }}"}}
  - name: Cool
    triggers:
      - {kind: tagEdge, path: Temp, operator: ">", threshold: 250, forMs: 500, while: {path: Fan, threshold: 1}}
      - {kind: tagStale, path: Speed, forMs: 60000}
      - {kind: piWebApi, connection: historian, stream: kiln}
      - {kind: networkEvent, url: "http://127.0.0.1:1", connected: [{kind: log, message: up}]}
      - {kind: runFailed, of: [report]}
    steps:
      - {kind: write, values: {Fan: true, Lot: "1.10"}, retry: {times: 2, delayMs: 10}}
      - kind: switch
        cases: [{when: "{{ tag('Count') > 1 }}", steps: [{kind: stop}]}]
        default: [{kind: waitFor, path: Temp, operator: "<", threshold: 200, timeoutMs: 1000}]
      - {kind: parallel, branches: [[{kind: delay, ms: 5}], [{kind: set, variables: {a: 1}}]]}
      - {kind: aggregate, value: "{{ tag('Temp') }}", count: 5, as: window}
      - {kind: sql, file: a.db, statement: "select ?", parameters: [1]}
      - {kind: piRead, connection: historian, piPath: '\\AF01\Works|Shell'}
      - {kind: sendMessage, to: Paint shop, name: hot, payload: {}}
    finally: [{kind: write, path: Fan, value: false}]

jobs:
  - {name: Nightly, schedule: "@daily", catchUp: true, action: {kind: workflow, workflow: report}}
  - {name: Zero, schedule: 0 0 * * 1, timeZone: UTC, action: {kind: write, path: Count, value: 0}}

alarms:
  - name: Many
    path: Count
    operator: ">"
    threshold: 100
    remindEveryMs: 900000
    onRaise: [{kind: email, to: foreman@example.com, subject: Many}]

templates:
  - name: mixer
    parameters: [id, limit]
    tags: [{path: Mixer<id>.Limit, type: float, initial: <limit>}]
    alarms: [{name: Mixer <id>, path: Mixer<id>.Limit, operator: ">", threshold: <limit>}]
instances:
  - {template: mixer, id: "01", limit: 80}
  - {template: mixer, id: 2, limit: 95}
