name: The counter rolls over and the press stops for twelve minutes
start: 2027-01-04T13:30
steps:
  - http: {status: 200}
  - set: {Press.Counter: 65400, Press.Running: true}
  - advance: 10m
  - set: {Press.Counter: 164, Press.Running: false}
  - advance: 12m
  - set: {Press.Running: true}
  - expect:
      tags: {Shift.Parts: 300, Shift.Downtime: 720}
  - advance: 8m
  - expect:
      tags: {Shift.Parts: 0, Shift.Downtime: 0}
      requests:
        - url: http://127.0.0.1:8080/shifts
          body: {end: "2027-01-04T14:00:00.000+01:00", parts: 300, downMinutes: 12, unknownMinutes: 0}
  - run: shift-change
  - expect:
      requests: []
      files:
        shifts.csv: [{parts: 300, downMinutes: 12}]
---
name: The PLC is restarted and its counter begins at 0
start: 2027-01-04T13:50
steps:
  - http: {status: 200}
  - set: {Press.Counter: 41000, Press.Running: true}
  - set: {Press.Counter: 41050}
  - advance: 2m
  - offline: plc
  - set: {Press.Counter: 7}
  - advance: 3m
  - online: plc
  - advance: 5m
  - expect:
      requests:
        - body: {parts: 57, downMinutes: 0, unknownMinutes: 3}
