# `tagwright test plant.yaml` runs these in moments, with no PLC.
name: A hot oven is cooled for 30 seconds
steps:
  - set: {Oven.Temp: 240}
  - expect: {writes: []}
  - set: {Oven.Temp: 251}
  - expect:
      tags: {Oven.Fan: true, Oven.Coolings: 1}
      logs: [Oven at 251.0 °C]
  - advance: 30s
  - expect:
      writes: [{Oven.Fan: true}, {Oven.Fan: false}]
      runs: {cool-the-oven: {succeeded: 1}}
---
name: A power cut over midnight leaves the fan off and the count at zero
start: 2027-03-27T23:00
steps:
  - set: {Oven.Temp: 251}
  - restart:
      crash: true
      downFor: 2h
      meanwhile:
        - set: {Oven.Temp: 180}
  - advance: 1m
  - expect:
      tags: {Oven.Fan: false, Oven.Coolings: 0}
      runs: {cool-the-oven: {failed: 1}, zero-the-count: {missed: 1, succeeded: 1}}
