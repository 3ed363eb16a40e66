from tagwright.api.console.graph import Graph

PLANT = """
tags:
  - {path: A, type: int, initial: 0}
  - {path: B, type: int, initial: 0}
  - {path: Out, type: int, initial: 0}
workflows:
  - name: Sort
    triggers:
      - {kind: tagValue, path: A, operator: ">", threshold: 5}
      - {kind: tagValue, path: B, operator: ">"}
    steps:
      - {kind: write, path: Out, value: 1}
      - kind: switch
        cases:
          - {when: value > 100, steps: [{kind: fail}]}
          - when: value > 1
            steps:
              - {kind: forEach, items: [2, 3], steps: [{kind: write, path: Out, value: "{{ item }}"}]}
      - {kind: parallel, branches: [[{kind: log, message: left}], []]}
    finally:
      - {kind: log, message: over}
"""


def nodes_of(lane):
    for node in lane.nodes:
        yield node
        for inner in node.lanes:
            yield from nodes_of(inner)


async def test_a_run_s_path_and_values_lie_on_the_steps_that_it_took(plant):
    await plant.start(PLANT)
    await plant.write("B", 7)
    [run] = await plant.runs("sort")
    graph = Graph(plant.appliance.plant.specs["workflows"]["sort"], run)

    [(triggers, steps)] = graph.chains
    assert [(each.facts, each.values) for each in triggers] == [(["A > 5"], []), (["B > 0"], ["value = 7"])]
    assert [lane.label for lane in steps.nodes[1].lanes] == ["value > 100", "value > 1", "default"]
    assert {node.address: (node.visits, node.values) for node in nodes_of(steps)} == {
        "steps[0]": (1, ["Out ← 1"]),
        "steps[1]": (1, []),
        "steps[1].cases[0].steps[0]": (0, []),
        "steps[1].cases[1].steps[0]": (1, []),
        "steps[1].cases[1].steps[0].steps[0]": (2, ["Out ← 3"]),
        "steps[2]": (1, []),
        "steps[2].branches[0][0]": (1, ["left"]),
    }
    assert graph.cleanup.nodes[0].values == ["over"]
    assert not graph.differs_from_run


async def test_a_run_of_an_earlier_definition_is_known_as_one(plant):
    await plant.start(PLANT)
    await plant.write("B", 7)
    [run] = await plant.runs("sort")
    await plant.restart(PLANT.replace("{kind: write, path: Out, value: 1}", "{kind: stop}"))
    graph = Graph(plant.appliance.plant.specs["workflows"]["sort"], run)
    assert graph.differs_from_run
    assert not graph.chains[0][1].nodes[0].visits
