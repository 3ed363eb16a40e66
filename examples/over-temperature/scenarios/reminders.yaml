name: One e-mail, and reminders until someone acknowledges it
start: 2027-03-01T14:00
steps:
  - set: {Oven.Temp: 312}
  - advance: 5s
  - set: {Oven.Temp: 295}
  - set: {Oven.Temp: 318}
  - advance: 14m
  - expect:
      alarms: {oven-overheated: {active: true, acknowledged: false}}
      emails:
        - to: shift-lead@example.com
          subject: Oven overheated
          body: |
            The oven passed 300 °C at 14:00.
            Its last reading is 312.0 °C.
            To end these messages: tagwright alarms ack oven-overheated
  - advance: 20m
  - expect:
      emails: ["Reminder: Oven overheated", "Reminder: Oven overheated"]
  - acknowledge: oven-overheated
  - advance: 8h
  - expect:
      alarms: {oven-overheated: {active: true, acknowledged: true}}
      emails: []
---
name: A spike is no alarm
steps:
  - set: {Oven.Temp: 350}
  - advance: 4s
  - set: {Oven.Temp: 280}
  - advance: 1h
  - expect:
      alarms: {oven-overheated: {active: false, acknowledged: true}}
      emails: []
---
name: An oven that cooled down unnoticed still reminds
steps:
  - set: {Oven.Temp: 312}
  - advance: 1m
  - set: {Oven.Temp: 250}
  - advance: 15m
  - expect:
      alarms: {oven-overheated: {active: false, acknowledged: false}}
      emails:
        - Oven overheated
        - subject: "Reminder: Oven overheated"
          body: |
            The oven passed 300 °C at 08:00.
            Its last reading is 250.0 °C, which is back to normal.
            To end these messages: tagwright alarms ack oven-overheated
