# The plant of `tagwright demo`. The command fills in the simulators' ports.
name: Demo bakery

devices:
  - {name: plc, kind: modbus, host: 127.0.0.1, port: $modbus_port, pollMs: 100}

tags:
  - {path: Oven.Temp, device: plc, address: 40001, type: float32, deadband: 0.5, unit: °C}
  - {path: Oven.Fan, device: plc, address: 00001, type: bool, writable: true}
  - {path: Oven.Coolings, type: int, initial: 0}

workflows:
  - name: Cool the oven
    triggers:
      - {kind: tagEdge, path: Oven.Temp, operator: ">", threshold: 250, hysteresis: 5}
    steps:
      - {kind: write, path: Oven.Fan, value: true}
      - {kind: log, message: "Oven at {{ value | round(1) }} °C, fan on"}
      - {kind: write, path: Oven.Coolings, value: "{{ tag('Oven.Coolings') + 1 }}"}
      - {kind: delay, ms: 3000}
    finally:
      - {kind: write, path: Oven.Fan, value: false}
