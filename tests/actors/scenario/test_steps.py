"""Each step of a scenario, on a plant that shows its effect."""

from support.scenarios import passes

PLC = """
timeZone: Europe/Brussels
devices:
  - {name: plc, kind: modbus, host: plc.invalid}
tags:
  - {path: Temp, device: plc, address: 40001, type: float32, deadband: 1}
  - {path: Parts, device: plc, address: 40003, type: uint16, writable: true}
  - {path: Valve, device: plc, address: 00001, type: bool, writable: true}
  - {path: Failed, type: bool, initial: false}
  - {path: Note, type: string, initial: ""}
"""
ZERO_AT_MIDNIGHT = """
jobs:
  - name: Zero parts
    schedule: 0 0 * * *
    action: {kind: write, path: Parts, value: 0}
    catchUp: true
    failureTag: Failed
"""
HISTORIAN = r"""
devices:
  - name: historian
    kind: piWebApi
    url: https://pi.invalid/piwebapi
    auth: {kind: basic, username: reader, password: {secret: NOT_ON_THIS_MACHINE}}
    writable: true
    streams: [{name: kiln, piPath: '\\AF\Kiln|Temp'}]
tags:
  - {path: Kiln, device: historian, address: kiln, type: float}
workflows:
  - name: Follow
    triggers: [{kind: piWebApi, connection: historian, stream: kiln}]
    steps:
      - kind: log
        message: "{{ $trigger.result.value }} {{ $trigger._metadata.backfilled | default(false) }}"
  - name: Read back
    triggers: [{kind: manual}]
    steps:
      - {kind: piRead, connection: historian, piPath: '\\AF\Kiln|Temp', as: read}
      - {kind: piWrite, connection: historian, piPath: '\\PI\Copy', value: "{{ read.value }}"}
"""


def test_a_power_cut_over_midnight(tmp_path):
    scenario = """
        start: 2027-03-27T23:00:00+01:00
        steps:
          - set: {Parts: 812}
          - restart: {downFor: 2h, crash: true}
          - advance: 1m
          - expect:
              tags: {Parts: 0, Failed: false}
              runs: {zero-parts: {missed: 1, succeeded: 1}}
    """
    passes(tmp_path, PLC + ZERO_AT_MIDNIGHT, scenario)


def test_a_clock_set_back_repeats_no_job_and_an_offline_device_fails_it(tmp_path):
    scenario = """
        start: 2027-01-04T23:59
        steps:
          - advance: 2m
          - stepClock: -1h
          - advance: 2h
          - expect: {runs: {zero-parts: {succeeded: 1}}, writes: [{Parts: 0}]}
          - offline: plc
          - advance: 1d
          - expect: {tags: {Failed: true}, quality: {Parts: bad}, errors: [offline], writes: []}
          - online: plc
          - run: zero-parts
          - expect: {tags: {Failed: false}, runs: {zero-parts: {succeeded: 2, failed: 1}}}
    """
    passes(tmp_path, PLC + ZERO_AT_MIDNIGHT, scenario)


def test_values_go_through_the_deadband_and_bad_quality_fires_nothing(tmp_path):
    workflow = """
workflows:
  - name: Hot
    triggers: [{kind: tagValue, path: Temp, operator: ">", threshold: 100}]
    steps: [{kind: write, path: Note, value: "{{ value }} {{ quality }}"}]
"""
    scenario = """
        steps:
          - set: {Temp: 101}
          - set: {Temp: 101.5}
          - quality: {Temp: bad}
          - quality: {Temp: uncertain}
          - expect: {writes: [{Note: 101.0 good}, {path: Note, value: 101.5 uncertain}]}
    """
    passes(tmp_path, PLC + workflow, scenario)


def test_a_finally_that_a_crash_left_is_done_when_the_device_is_back(tmp_path):
    workflow = """
workflows:
  - name: Dose
    triggers: [{kind: manual}]
    steps: [{kind: write, path: Valve, value: true}, {kind: delay, ms: "{{ ms }}"}]
    finally: [{kind: write, path: Valve, value: false}]
"""
    scenario = """
        steps:
          - run: {id: dose, parameters: {ms: 60000}}
          - expect: {runs: {dose: {running: 1}}, writes: [{Valve: true}]}
          - restart: {crash: true, downFor: 1m, meanwhile: [offline: plc]}
          - advance: 1h
          - expect: {runs: {dose: {failed: 1, running: 0}}, writes: []}
          - online: plc
          - expect: {writes: [{Valve: false}], runs: {dose: {failed: 1}}}
          - run: {id: dose, parameters: {ms: 60000}}
          - restart
          - expect: {writes: [{Valve: true}, {Valve: false}], runs: {dose: {failed: 2}}}
    """
    passes(tmp_path, PLC + workflow, scenario)


def test_messages_and_real_scripts(tmp_path):
    plant = """
workflows:
  - name: Next lot
    triggers: [{kind: messageReceived, name: lot/closed}]
    steps:
      - {kind: script, script: "return lot + 1", as: next}
      - {kind: sendMessage, name: lot/opened, payload: {lot: "{{ next }}"}}
handlers:
  - {name: Log lots, message: lot/opened, script: "console.log('lot', lot)"}
"""
    scenario = """
        steps:
          - repeat:
              times: 2
              steps: [message: {name: lot/closed, payload: {lot: 7}}]
          - expect:
              messages: [lot/opened, {name: lot/opened, payload: {lot: 8}}]
              logs: [lot 8, lot 8]
              runs: {next-lot: {succeeded: 2}, log-lots: {succeeded: 2}}
    """
    passes(tmp_path, plant, scenario)


def test_http_answers(tmp_path):
    workflow = """
workflows:
  - name: Look up
    triggers: [{kind: manual}]
    steps:
      - {kind: http, method: POST, url: "https://mes.invalid/recipe", json: {lot: 7}, timeoutMs: 2000, as: r}
      - {kind: write, path: Note, value: "{{ r.body.name }}"}
"""
    scenario = """
        steps:
          - run: look-up
          - expect: {errors: [no http step]}
          - http: {url: "https://mes.invalid/", json: {name: rye}, after: 1s}
          - run: look-up
          - expect: {tags: {Note: ""}, requests: [{method: POST, body: {lot: 7}}]}
          - advance: 1s
          - expect: {tags: {Note: rye}}
          - http: {status: 503}
          - run: look-up
          - http: {after: 1m}
          - run: look-up
          - advance: 2s
          - http: {down: true}
          - run: look-up
          - expect: {errors: ["503", timed out, taken it down]}
    """
    passes(tmp_path, PLC + workflow, scenario)


def test_a_network_event_follows_the_http_answers(tmp_path):
    plant = """
workflows:
  - name: Link
    triggers:
      - {kind: networkEvent, url: "https://mes.invalid/", disconnected: [{kind: log, message: "{{ state }}"}]}
"""
    scenario = """
        steps:
          - http: {}
          - advance: 5m
          - expect: {logs: []}
          - http: {down: true}
          - advance: 5m
          - expect: {logs: [disconnected]}
    """
    passes(tmp_path, plant, scenario)


def test_pi_events_reach_triggers_and_tags_and_a_gap_is_filled(tmp_path):
    scenario = r"""
        steps:
          - advance: 1s
          - piEvent: {connection: historian, stream: kiln, value: 900}
          - expect: {tags: {Kiln: 900}, logs: [900 false]}
          - advance: 1m
          - restart:
              downFor: 1h
              meanwhile: [piEvent: {connection: historian, stream: kiln, value: 910}]
          - piEvent: {connection: historian, stream: kiln, value: 920}
          - expect: {logs: [910 true, 920 false], runs: {follow: {succeeded: 3}}}
          - run: read-back
          - expect: {requests: [{piPath: '\\PI\Copy', value: 920}]}
    """
    passes(tmp_path, HISTORIAN, scenario)


def test_a_paired_appliance_answers_as_the_scenario_says(tmp_path):
    plant = """
mesh: {url: "nats://nats.invalid:4222"}
workflows:
  - name: Ask
    triggers: [{kind: manual}]
    steps:
      - {kind: sendMessage, name: colour, to: Paint shop, wait: true, as: colour}
      - {kind: log, message: "{{ colour }}"}
"""
    scenario = """
        steps:
          - run: ask
          - peer: {name: Paint shop, reply: red}
          - run: ask
          - expect: {logs: [red], messages: [{recipients: 0}, {name: colour, to: Paint shop, recipients: 1}]}
          - peer: {name: Paint shop, error: out of paint}
          - run: ask
          - peer: {name: Paint shop, down: true}
          - run: ask
          - expect: {errors: [no paired appliance, out of paint, taken it down]}
    """
    passes(tmp_path, plant, scenario)
