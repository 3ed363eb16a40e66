name: Recipe handshake

devices:
  - {name: plc, kind: modbus, host: 127.0.0.1, port: 5020, pollMs: 100}

tags:
  # From the PLC.
  - {path: Request, device: plc, address: 00001, type: bool}
  - {path: RecipeNumber, device: plc, address: 40001, type: uint16}
  # To the PLC, which uses the ten values only while Ack is up.
  - {path: Ack, device: plc, address: 00002, type: bool, writable: true}
  - {path: Fault, device: plc, address: 00003, type: bool, writable: true}
  - {path: Set.Zone1, device: plc, address: 40011, type: uint16, writable: true, max: 400, unit: °C}
  - {path: Set.Zone2, device: plc, address: 40012, type: uint16, writable: true, max: 400, unit: °C}
  - {path: Set.Zone3, device: plc, address: 40013, type: uint16, writable: true, max: 400, unit: °C}
  - {path: Set.Zone4, device: plc, address: 40014, type: uint16, writable: true, max: 400, unit: °C}
  - {path: Set.Nozzle, device: plc, address: 40015, type: uint16, writable: true, max: 400, unit: °C}
  - {path: Set.Mould, device: plc, address: 40016, type: uint16, writable: true, max: 150, unit: °C}
  - {path: Set.Pressure, device: plc, address: 40017, type: uint16, writable: true, max: 2000, unit: bar}
  - {path: Set.Speed, device: plc, address: 40018, type: uint16, writable: true, max: 300, unit: mm/s}
  - {path: Set.Hold, device: plc, address: 40019, type: uint16, writable: true, scale: 0.1, unit: s}
  - {path: Set.Cool, device: plc, address: 40020, type: uint16, writable: true, scale: 0.1, unit: s}

workflows:
  - name: Load recipe
    triggers:
      - kind: tagEdge
        path: Request
        threshold: 1
        while: {path: Request, threshold: 1}
    steps:
      - {kind: write, values: {Ack: false, Fault: false}}
      - kind: http
        url: "http://127.0.0.1:8080/recipes/{{ tag('RecipeNumber') }}"
        timeoutMs: 2000
        retry: {times: 2, delayMs: 500}
        as: recipe
      # All ten are checked before any is sent.
      - kind: write
        values:
          Set.Zone1: "{{ recipe.body.zones[0] }}"
          Set.Zone2: "{{ recipe.body.zones[1] }}"
          Set.Zone3: "{{ recipe.body.zones[2] }}"
          Set.Zone4: "{{ recipe.body.zones[3] }}"
          Set.Nozzle: "{{ recipe.body.nozzle }}"
          Set.Mould: "{{ recipe.body.mould }}"
          Set.Pressure: "{{ recipe.body.pressure }}"
          Set.Speed: "{{ recipe.body.speed }}"
          Set.Hold: "{{ recipe.body.hold }}"
          Set.Cool: "{{ recipe.body.cool }}"
      - {kind: write, path: Ack, value: true}
    # However it went wrong, a PLC that is still asking is told so.
    finally:
      - kind: if
        condition: "{{ error is not none }}"
        then:
          - {kind: write, values: {Ack: false, Fault: "{{ tag('Request') }}"}}

  - name: Clear
    triggers:
      - {kind: tagValue, path: Request, threshold: 0, whenBusy: latest}
    steps:
      - {kind: write, values: {Ack: false, Fault: false}}
