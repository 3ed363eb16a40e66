"""What a scenario can expect of e-mail, MQTT, durable requests and files."""

import pytest

from support.scenarios import passes, rehearse

PLANT = """
smtp: {host: mail.invalid, from: plant@example.com, auth: {username: a, password: {secret: NOT_HERE}}}
devices: [{name: broker, kind: mqtt, host: broker.invalid}]
tags: [{path: Lot, type: int, initial: 0}]
workflows:
  - name: Report
    triggers: [{kind: tagChange, path: Lot}]
    steps:
      - {kind: email, to: ada@example.com, subject: "Lot {{ value }}", body: Done}
      - {kind: mqttPublish, device: broker, topic: lots, payload: {lot: "{{ value }}"}}
      - kind: http
        deliver: durable
        url: http://mes.invalid/lots
        headers: {Authorization: {secret: NOT_HERE}}
        json: {lot: "{{ value }}"}
      - {kind: appendFile, file: lots.csv, delimiter: ";", row: {lot: "{{ value }}", code: "1.50", ok: true}}
      - {kind: appendFile, file: lots.jsonl, row: {lot: "{{ value }}"}}
      - {kind: sql, file: lots.db, statement: "CREATE TABLE IF NOT EXISTS lots (lot)"}
      - {kind: sql, file: lots.db, statement: "INSERT INTO lots VALUES (?)", parameters: ["{{ value }}"]}
"""


def test_everything_arrives_in_order_after_an_outage_and_a_crash(tmp_path):
    scenario = """
    steps:
      - expect: {files: {lots.csv: [], lots.db: {lots: []}}}
      - smtp: {down: true}
      - http: {down: true}
      - offline: broker
      - set: {Lot: 1}
      - restart: {crash: true, downFor: 1h}
      - set: {Lot: 2}
      - advance: 5m
      - expect: {emails: [], published: [], requests: []}
      - smtp: {down: false}
      - http: {status: 201}
      - online: broker
      - expect: {published: [{topic: lots, payload: {lot: 1}}, lots]}
      - advance: 30s
      - expect:
          emails: [{to: ada@example.com, subject: Lot 1, body: Done}, Lot 2]
          requests: [{body: {lot: 1}}, {body: {lot: 2}}]
          files:
            lots.csv: [{lot: 1, code: "1.50", ok: true}, {lot: 2}]
            lots.jsonl: [{lot: 1}, {lot: 2}]
            lots.db: {lots: [{lot: 1}, {lot: 2}]}
          errors: []
      - smtp: {refuse: [ada@example.com]}
      - set: {Lot: 3}
      - expect: {emails: [], errors: [refused ada@example.com]}
    """
    passes(tmp_path, PLANT, scenario)


def test_an_alarms_e_mail_that_is_refused_is_a_failure_of_that_alarm(tmp_path):
    alarm = (
        "alarms: [{name: High, path: Lot, operator: '>', onRaise: [{kind: email, to: a@b.c, subject: Hi}]}]"
    )
    scenario = """
    steps:
      - smtp: {refuse: [a@b.c]}
      - http: {status: 200}
      - set: {Lot: 1}
      - expect: {runs: {high: {succeeded: 1, failed: 1}}, errors: [refused a@b.c]}
    """
    passes(tmp_path, PLANT + alarm, scenario)


@pytest.mark.parametrize(
    ("expectation", "shown"),
    [
        ("emails: [Lot 2]", '"subject": "Lot 1"'),
        ("published: []", '"topic": "lots"'),
        ("files: {lots.csv: [{lot: 2}]}", '"lot": 1'),
        ("files: {lots.db: {lots: []}}", '{"lots": [{"lot": 1}]}'),
    ],
)
def test_a_wrong_expectation_fails_and_shows_what_happened(tmp_path, expectation, shown):
    code, output = rehearse(tmp_path, PLANT, f"steps: [{{set: {{Lot: 1}}}}, {{expect: {{{expectation}}}}}]")
    assert (code, shown in output) == (1, True), output
