name: Oven watch

smtp: {host: 127.0.0.1, port: 8025, from: tagwright@example.com}

devices:
  - {name: plc, kind: modbus, host: 127.0.0.1, port: 5020}

tags:
  - {path: Oven.Temp, device: plc, address: 40001, type: float32, unit: °C}

alarms:
  - name: Oven overheated
    severity: high
    path: Oven.Temp
    operator: ">"
    threshold: 300
    forMs: 5000             # a spike is no alarm
    hysteresis: 10          # it clears at 290
    remindEveryMs: 900000   # 15 minutes
    onRaise:
      - kind: email
        to: shift-lead@example.com
        subject: "{{ 'Reminder: ' if reminder else '' }}{{ alarm.name }}"
        body: |
          The oven passed {{ alarm.threshold }} °C at {{ alarm.raisedAt | date('%H:%M') }}.
          Its last reading is {{ value | round(1) }} °C{{ '' if alarm.active else ', which is back to normal' }}.
          To end these messages: tagwright alarms ack {{ alarm.id }}
