name: Each press has its own oil limit
steps:
  - set: {Press07.OilTemp: 62, Press40.OilTemp: 62}
  - expect:
      writes: [{Press40.Cooler: true}]
  - set: {Press07.OilTemp: 66, Press40.OilTemp: 49}
  - expect:
      writes: [{Press07.Cooler: true}, {Press40.Cooler: false}]
---
name: A fault, or a lost connection, touches one press alone
steps:
  - offline: press11
  - set: {Press12.FaultCode: 31, Press12.Fault: true, Press13.Hopper: 15}
  - advance: 30s
  - set: {Press12.Fault: false, Press13.Hopper: 85}
  - expect:
      tags: {Press12.LastFault: 31, Press12.ShiftFaultTime: 30, Press13.LastFault: 0}
      writes: [{Press12.Beacon: true}, {Press13.Loader: true}, {Press12.Beacon: false}, {Press13.Loader: false}]
      runs: {press-11-fault: {}, press-13-fill-hopper: {succeeded: 1}}
---
name: An order ends on its last part, through a roll-over and a crash
steps:
  - set: {Press03.Counter: 65500}
  - message: {name: press03/order, payload: {order: A-17, quantity: 100}}
  - restart:
      crash: true
      downFor: 5m
      meanwhile:
        - set: {Press03.Counter: 63}
  - expect:
      tags: {Press03.Parts: 99, Press03.StopAfterCycle: false}
  - set: {Press03.Counter: 64}
  - expect:
      tags: {Press03.StopAfterCycle: true}
      logs: [Press 03 has finished order A-17]
