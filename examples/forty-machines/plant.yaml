name: Moulding hall
timeZone: Europe/Brussels

instances:
  - {template: press, id: {from: 01, to: 39}}
  - {template: press, id: 40, oilLimit: 55}

templates:
  - name: press
    parameters: [id, oilLimit: 65]

    devices:
      # Behind one gateway. With an address each, write host: 10.0.4.<100 + id>
      - {name: press<id>, kind: modbus, host: 127.0.0.1, port: 5020, unitId: <id>}

    tags:
      - {path: Press<id>.Running, device: press<id>, address: 00001}
      - {path: Press<id>.Fault, device: press<id>, address: 00002}
      - {path: Press<id>.DoorOpen, device: press<id>, address: 00003}
      - {path: Press<id>.Automatic, device: press<id>, address: 00004}
      - {path: Press<id>.Cooler, device: press<id>, address: 00005, writable: true}
      - {path: Press<id>.Loader, device: press<id>, address: 00006, writable: true}
      - {path: Press<id>.Beacon, device: press<id>, address: 00007, writable: true}
      - {path: Press<id>.StopAfterCycle, device: press<id>, address: 00008, writable: true}
      - {path: Press<id>.Counter, device: press<id>, address: 40001, type: uint16}
      - {path: Press<id>.RejectCounter, device: press<id>, address: 40002, type: uint16}
      - {path: Press<id>.FaultCode, device: press<id>, address: 40003, type: uint16}
      - {path: Press<id>.OilTemp, device: press<id>, address: 40004, type: int16, scale: 0.1, unit: °C}
      - {path: Press<id>.Hopper, device: press<id>, address: 40005, type: uint16, unit: "%"}
      - {path: Press<id>.Zone1, device: press<id>, address: 40006, type: int16, unit: °C}
      - {path: Press<id>.Zone2, device: press<id>, address: 40007, type: int16, unit: °C}
      - {path: Press<id>.Zone3, device: press<id>, address: 40008, type: int16, unit: °C}
      - {path: Press<id>.Zone4, device: press<id>, address: 40009, type: int16, unit: °C}
      - {path: Press<id>.Nozzle, device: press<id>, address: 40010, type: int16, unit: °C}
      - {path: Press<id>.Mould, device: press<id>, address: 40011, type: int16, unit: °C}
      - {path: Press<id>.Pressure, device: press<id>, address: 40012, type: uint16, unit: bar}
      - {path: Press<id>.ClampForce, device: press<id>, address: 40013, type: uint16, unit: kN}
      - {path: Press<id>.CycleTime, device: press<id>, address: 40014, type: uint16, scale: 0.01, unit: s}
      - {path: Press<id>.Power, device: press<id>, address: 40015, type: float32, deadband: 0.5, unit: kW}
      - {path: Press<id>.Order, type: string, initial: ""}
      - {path: Press<id>.OrderEndsAt, type: int, initial: 0}
      - {path: Press<id>.LastFault, type: int, initial: 0}
      - {path: Press<id>.Parts, counter: {path: Press<id>.Counter}}
      - {path: Press<id>.ShiftParts, counter: {path: Press<id>.Counter}, resetOn: &shifts "0 6,14,22 * * *"}
      - {path: Press<id>.ShiftRejects, counter: {path: Press<id>.RejectCounter}, resetOn: *shifts}
      - {path: Press<id>.ShiftFaultTime, timeInState: {path: Press<id>.Fault, threshold: true}, resetOn: *shifts}

    workflows:
      - name: Press <id> cool oil
        triggers:
          - kind: tagEdge
            path: Press<id>.OilTemp
            operator: ">"
            threshold: <oilLimit>
            steps: [{kind: write, path: Press<id>.Cooler, value: true}]
          - kind: tagEdge
            path: Press<id>.OilTemp
            operator: "<"
            threshold: <oilLimit - 5>
            steps: [{kind: write, path: Press<id>.Cooler, value: false}]

      - name: Press <id> fill hopper
        triggers:
          - {kind: tagEdge, path: Press<id>.Hopper, operator: "<", threshold: 20, hysteresis: 10}
        steps:
          - {kind: write, path: Press<id>.Loader, value: true}
          - {kind: waitFor, path: Press<id>.Hopper, operator: ">", threshold: 80, timeoutMs: 120000}
        finally:
          - {kind: write, path: Press<id>.Loader, value: false}

      - name: Press <id> fault
        triggers:
          - kind: tagEdge
            path: Press<id>.Fault
            threshold: true
            steps:
              - kind: write
                values: {Press<id>.Beacon: true, Press<id>.LastFault: "{{ tag('Press<id>.FaultCode') }}"}
          - kind: tagEdge
            path: Press<id>.Fault
            threshold: false
            steps: [{kind: write, path: Press<id>.Beacon, value: false}]

      - name: Press <id> start order
        triggers:
          - {kind: messageReceived, name: press<id>/order}
        steps:
          - kind: write
            values:
              Press<id>.Order: "{{ order }}"
              Press<id>.OrderEndsAt: "{{ tag('Press<id>.Parts') + quantity }}"
              Press<id>.StopAfterCycle: false

      - name: Press <id> finish order
        triggers:
          - {kind: tagChange, path: Press<id>.Parts}
        steps:
          - kind: if
            condition: "{{ 0 < tag('Press<id>.OrderEndsAt') <= value }}"
            then:
              - {kind: write, values: {Press<id>.StopAfterCycle: true, Press<id>.OrderEndsAt: 0}}
              - {kind: log, message: "Press <id> has finished order {{ tag('Press<id>.Order') }}"}
