name: After a power cut over two shift changes, the catch-up run reports both shifts
start: 2027-01-04T13:00
steps:
  - http: {status: 200}
  - set: {Press.Counter: 1000, Press.Running: true}
  - advance: 30m
  - set: {Press.Counter: 1400}
  - restart:
      crash: true
      downFor: 9h
      meanwhile:
        - set: {Press.Counter: 1425}
  - advance: 1m
  - expect:
      runs: {shift-change: {missed: 1, succeeded: 1}}
      requests:
        - body: {end: "2027-01-04T14:00:00.000+01:00", parts: 400, unknownMinutes: 30}
        - body: {end: "2027-01-04T22:00:00.000+01:00", parts: 0, unknownMinutes: 480}
  - advance: 7h30m
  - expect:
      requests:
        - body: {end: "2027-01-05T06:00:00.000+01:00", parts: 25, partsCarriedIn: 25}
      files:
        shifts.csv: [{parts: 400}, {parts: 0}, {parts: 25}]
---
name: The report waits for an MES that is down, through a crash
start: 2027-01-04T13:59
steps:
  - http: {down: true}
  - set: {Press.Counter: 10, Press.Running: true}
  - set: {Press.Counter: 22}
  - advance: 2m
  - restart:
      crash: true
      meanwhile:
        - http: {status: 200}
  - advance: 5m
  - expect:
      runs: {report-shifts: {succeeded: 1, failed: 0}}
      requests:
        - body: {parts: 12}
