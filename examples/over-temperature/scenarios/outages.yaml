name: Losing the PLC does not clear the alarm
steps:
  - set: {Oven.Temp: 312}
  - advance: 1m
  - offline: plc
  - advance: 15m
  - expect:
      alarms: {oven-overheated: {active: true}}
      emails: [Oven overheated, "Reminder: Oven overheated"]
---
name: A power cut neither repeats the e-mail nor forgets the acknowledgement
steps:
  - set: {Oven.Temp: 312}
  - advance: 1m
  - restart: {crash: true, downFor: 2h}
  - advance: 1m
  - expect:
      emails: [Oven overheated, "Reminder: Oven overheated"]
  - acknowledge: oven-overheated
  - restart: {crash: true}
  - advance: 1h
  - expect:
      alarms: {oven-overheated: {active: true, acknowledged: true}}
      emails: []
---
name: The e-mail waits for a mail server that is down, also through a crash
steps:
  - smtp: {down: true}
  - set: {Oven.Temp: 312}
  - advance: 1m
  - restart: {crash: true}
  - expect: {emails: []}
  - smtp: {down: false}
  - advance: 10m
  - expect: {emails: [Oven overheated]}
