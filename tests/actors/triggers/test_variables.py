async def test_quality_is_both_a_variable_and_a_function(plant):
    await plant.start("""
        tags: [{path: T, type: int}]
        workflows:
          - name: W
            triggers: [{kind: tagChange, path: T}]
            steps: [{kind: log, message: "{{ quality }} {{ quality('T') }}"}]
    """)
    await plant.write("T", 1)
    assert await plant.logs("w") == ["good good"]
