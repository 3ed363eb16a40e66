name: Kiln average

devices:
  - name: historian
    kind: piWebApi
    url: http://127.0.0.1:8471/piwebapi
    streams:
      - {name: kilnTemp, piPath: '\\AF01\Works\Kiln 2|Shell temperature'}
  - {name: broker, kind: mqtt, host: 127.0.0.1, port: 1883}

workflows:
  - name: Publish the average
    triggers:
      # Values from a gap are published too. Leave this out if a machine acts on the topic.
      - {kind: piWebApi, connection: historian, stream: kilnTemp, backfillWrites: true}
    steps:
      - {kind: aggregate, value: "{{ $trigger.result.value }}", ms: 300000, as: window}
      - kind: mqttPublish
        device: broker
        topic: kiln/2/shell/average
        payload:
          at: "{{ $trigger.result.timestamp }}"
          average: "{{ window.avg | round(1) }}"
          values: "{{ window.count }}"
