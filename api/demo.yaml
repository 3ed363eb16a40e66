# The plant of `tagwright demo`. The command fills in where its simulators listen.
name: Demo bakery

devices:
  - {name: oven-plc, description: Mixer and tunnel oven, kind: modbus, host: 127.0.0.1, port: $modbus_port, pollMs: 200}
  - {name: packer, description: Checkweigher and bagger, kind: opcua, url: "$opcua_url", security: none}
  - name: historian
    description: The site's PI server
    kind: piWebApi
    url: $pi_url
    streams:
      - {name: flourLevel, piPath: '$silo_path', pollSeconds: 1}

tags:
  - {path: Mixer.DoughTemp, device: oven-plc, address: 40011, type: int16, scale: 0.1, unit: °C}
  - {path: Mixer.Torque, device: oven-plc, address: 40012, type: uint16, unit: Nm}
  - {path: Oven.Temp, device: oven-plc, address: 40001, type: float32, deadband: 0.2, unit: °C, description: Middle zone}
  - {path: Oven.BeltSpeed, device: oven-plc, address: 40003, type: uint16, scale: 0.1, unit: m/min, writable: true, min: 0, max: 12,
     description: Sets the pace of the line}
  - {path: Oven.Fan, device: oven-plc, address: 00001, type: bool, writable: true}
  - {path: Packer.Count, device: packer, address: "nsu=urn:packer;s=Count", unit: loaves, writable: true}
  - {path: Packer.Jammed, device: packer, address: "nsu=urn:packer;s=Jammed"}
  - {path: Packer.Lot, device: packer, address: "nsu=urn:packer;s=Lot", writable: true, description: Printed on each bag}
  - {path: Packer.Reject, device: packer, address: "nsu=urn:packer;s=Reject", writable: true}
  - {path: Packer.Weight, device: packer, address: "nsu=urn:packer;s=Weight", unit: g, description: Of the last loaf}
  - {path: Shift.Good, type: int, initial: 0, unit: loaves}
  - {path: Shift.MeanWeight, type: float, initial: 800, unit: g, description: Of the last 20 loaves}
  - {path: Shift.Rejects, type: int, initial: 0, unit: loaves}
  - {path: Shift.Yield, type: float, initial: 100, unit: "%"}
  - {path: Shift.YieldFailed, type: bool, initial: false}
  - {path: Silo.Level, type: float, initial: 0, unit: t, description: "Flour, from the historian"}

workflows:
  - name: Check each loaf
    description: Pushes light loaves off the belt, and keeps the shift's counts.
    triggers:
      - {kind: tagValue, path: Packer.Weight, operator: ">", threshold: 0, whenBusy: queue}
    steps:
      - {kind: aggregate, label: Mean weight, count: 20, as: recent}
      - kind: if
        label: Too light?
        condition: "{{ value < 790 }}"
        then:
          - {kind: write, path: Packer.Reject, value: true}
          - {kind: write, path: Shift.Rejects, value: "{{ tag('Shift.Rejects') + 1 }}"}
        else:
          - {kind: write, path: Shift.Good, value: "{{ tag('Shift.Good') + 1 }}"}
      - {kind: write, path: Shift.MeanWeight, value: "{{ recent.avg | round(1) }}"}

  - name: Cool the oven
    description: Runs the fan until the oven is back in range, and never leaves it on.
    triggers:
      - {kind: tagEdge, path: Oven.Temp, operator: ">", threshold: 250, hysteresis: 5}
    steps:
      - {kind: write, path: Oven.Fan, value: true}
      - {kind: log, message: "Oven at {{ value | round(1) }} °C, fan on"}
      - {kind: waitFor, path: Oven.Temp, operator: "<", threshold: 238, timeoutMs: 30000}
    finally:
      - {kind: write, path: Oven.Fan, value: false}

  - name: Close the lot
    description: Asks for the next lot number after 40 loaves, and gives it to the packer.
    triggers:
      - {kind: tagEdge, path: Packer.Count, operator: ">=", threshold: 40}
      - {kind: manual}
    steps:
      - kind: sendMessage
        name: lot/closed
        payload: {lot: "{{ tag('Packer.Lot') }}", loaves: "{{ tag('Packer.Count') }}"}
        wait: true
        as: next
      - {kind: write, values: {Packer.Lot: "{{ next }}", Packer.Count: 0}}

  - name: Watch for jams
    description: Fails if a jam is not cleared within 5 seconds.
    triggers:
      - {kind: tagEdge, path: Packer.Jammed, threshold: 1}
    steps:
      - {kind: log, message: "The packer jammed in lot {{ tag('Packer.Lot') }}"}
      - {kind: waitFor, path: Packer.Jammed, threshold: 0, timeoutMs: 5000}
      - {kind: log, message: The jam is cleared}

  - name: Follow the flour silo
    description: Copies the level from PI, and says when to order.
    triggers:
      - {kind: piWebApi, connection: historian, stream: flourLevel, samplePayload: {value: 7.5}}
    steps:
      - kind: switch
        cases:
          - when: "{{ not trigger.result.good }}"
            steps: [{kind: fail, message: The level sensor is not well}]
          - when: "{{ trigger.result.value < 8 }}"
            steps: [{kind: log, message: Time to order flour}]
      - {kind: write, path: Silo.Level, value: "{{ trigger.result.value }}"}

  - name: Start a shift
    description: Sets the counts to zero.
    triggers:
      - {kind: calledByWorkflow}
    steps:
      - {kind: log, message: "The last shift made {{ tag('Shift.Good') }} good loaves"}
      - {kind: write, values: {Shift.Good: 0, Shift.Rejects: 0}}

handlers:
  - name: Number the next lot
    message: lot/closed
    script: |
      console.log(`Lot ${lot} closed with ${loaves} loaves`);
      return `L-${Number(lot.slice(2)) + 1}`;

jobs:
  - name: Work out the yield
    schedule: "* * * * *"
    failureTag: Shift.YieldFailed
    action:
      kind: script
      script: |
        const good = tag("Shift.Good"), all = good + tag("Shift.Rejects");
        const percent = all ? Math.round((1000 * good) / all) / 10 : 100;
        console.log(`${good} of ${all} loaves were good`);
        writeTag("Shift.Yield", percent);
        return percent;

  - name: Change shifts
    schedule: 0 6,14,22 * * *
    catchUp: true
    action: {kind: workflow, workflow: start-a-shift}

  - name: Slow down for cleaning
    schedule: 30 21 * * 6
    action: {kind: write, path: Oven.BeltSpeed, value: 2}

alarms:
  - name: Oven running hot
    description: Crusts darken above 248 °C.
    severity: high
    path: Oven.Temp
    operator: ">"
    threshold: 248
    forMs: 1000
    hysteresis: 6
    remindEveryMs: 15000
    onRaise:
      - {kind: log, message: "{{ 'Reminder: the' if reminder else 'The' }} oven is at {{ value | round(1) }} °C"}
    onClear:
      - {kind: log, message: The oven is back in range}

  - {name: Packer jammed, path: Packer.Jammed, threshold: 1, forMs: 2000}
