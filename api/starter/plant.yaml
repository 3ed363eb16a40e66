# Check this file with `tagwright check plant.yaml`, and run it with `tagwright run plant.yaml`.
# After a change, `tagwright reload` applies it without a stop.
name: My plant

devices:
  # `tagwright simulate modbus 40001,float32=200..300` is a PLC at this address, with an oven that heats up.
  - {name: plc, kind: modbus, host: 127.0.0.1, port: 5020, pollMs: 200}

tags:
  - {path: Oven.Temp, device: plc, address: 40001, type: float32, deadband: 0.5, unit: °C}
  - {path: Oven.Fan, device: plc, address: 00001, type: bool, writable: true}
  # A tag without a device is kept in memory, and across restarts.
  - {path: Oven.Coolings, type: int, initial: 0}

workflows:
  - name: Cool the oven
    triggers:
      - {kind: tagEdge, path: Oven.Temp, operator: ">", threshold: 250, hysteresis: 5}
    steps:
      - {kind: write, path: Oven.Fan, value: true}
      - {kind: write, path: Oven.Coolings, value: "{{ tag('Oven.Coolings') + 1 }}"}
      - {kind: log, message: "Oven at {{ value | round(1) }} °C"}
      - {kind: delay, ms: 30000}
    # These run however the run ends, even after a power cut.
    finally:
      - {kind: write, path: Oven.Fan, value: false}

jobs:
  - name: Zero the count
    schedule: 0 0 * * *
    action: {kind: write, path: Oven.Coolings, value: 0}
    catchUp: true
