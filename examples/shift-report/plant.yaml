name: Shift report
timeZone: Europe/Brussels

devices:
  - {name: plc, kind: modbus, host: 127.0.0.1, port: 5020}

tags:
  - {path: Press.Counter, device: plc, address: 40001, type: uint16}
  - {path: Press.Running, device: plc, address: 00001, type: bool}
  # These two begin again at 0 with each shift.
  - {path: Shift.Parts, counter: {path: Press.Counter}, resetOn: &shifts "0 6,14,22 * * *"}
  - {path: Shift.Downtime, timeInState: {path: Press.Running, threshold: false}, resetOn: *shifts, unit: s}

workflows:
  - name: Report shifts
    triggers:
      - {kind: calledByWorkflow}
    steps:
      - kind: forEachPeriod
        tags: {parts: Shift.Parts, downS: Shift.Downtime}
        as: shift
        steps:
          - kind: appendFile
            file: shifts.csv
            row: &report
              start: "{{ shift.start }}"
              end: "{{ shift.end }}"
              parts: "{{ shift.parts }}"
              downMinutes: "{{ (shift.downS / 60) | round(1) }}"
              unknownMinutes: "{{ (shift.unknownS / 60) | round(1) }}"
              partsCarriedIn: "{{ shift.carried.parts }}"
          - {kind: http, url: "http://127.0.0.1:8080/shifts", json: *report, deliver: durable}

jobs:
  - name: Shift change
    schedule: *shifts
    catchUp: true
    action: {kind: workflow, workflow: report-shifts}
