name: A request is answered, and cleared when it drops
steps:
  - http:
      json: {zones: [210, 220, 230, 235], nozzle: 240, mould: 60, pressure: 900, speed: 80, hold: 4.5, cool: 12}
      after: 200ms
  - set: {RecipeNumber: 7, Request: true}
  - advance: 1s
  - expect:
      requests: ["http://127.0.0.1:8080/recipes/7"]
      tags: {Set.Zone1: 210, Set.Hold: 4.5, Set.Cool: 12, Ack: true, Fault: false}
  - set: {Request: false}
  - expect:
      tags: {Ack: false, Fault: false}
      runs: {load-recipe: {succeeded: 1, failed: 0}}
---
name: A withdrawn request writes no value
steps:
  - http: {json: {}, after: 1s}
  - set: {RecipeNumber: 7, Request: true}
  - advance: 500ms
  - set: {Request: false}
  - advance: 5s
  - expect:
      tags: {Ack: false, Fault: false}
      quality: {Set.Zone1: bad}    # never written
      errors: [cancelled]
---
name: A failed look-up raises Fault until the request drops
steps:
  - http: {status: 404}
  - set: {RecipeNumber: 99, Request: true}
  - advance: 5s
  - expect: {tags: {Ack: false, Fault: true}, errors: ["404"]}
  - set: {Request: false}
  - expect: {tags: {Ack: false, Fault: false}}
---
name: A recipe with one value out of range writes none
steps:
  - http:
      json: {zones: [210, 220, 230, 235], nozzle: 240, mould: 600, pressure: 900, speed: 80, hold: 4.5, cool: 12}
  - set: {Set.Zone1: 180, RecipeNumber: 7, Request: true}
  - expect: {tags: {Set.Zone1: 180, Ack: false, Fault: true}, errors: [Set.Mould]}
---
name: After a crash halfway, a request that is still up is answered
steps:
  - http:
      json: {zones: [210, 220, 230, 235], nozzle: 240, mould: 60, pressure: 900, speed: 80, hold: 4.5, cool: 12}
      after: 1s
  - set: {RecipeNumber: 7, Request: true}
  - restart: {crash: true, downFor: 1m}
  - advance: 5s
  - expect:
      tags: {Set.Zone1: 210, Ack: true, Fault: false}
      runs: {load-recipe: {failed: 1, succeeded: 1}}
---
name: A request that drops while the service is down is cleared
steps:
  - http: {status: 404}
  - set: {RecipeNumber: 99, Request: true}
  - advance: 5s
  - restart: {crash: true, downFor: 1m, meanwhile: [set: {Request: false}]}
  - expect: {tags: {Ack: false, Fault: false}}
---
name: A connection lost halfway raises Fault when it is back
steps:
  - http: {json: {}, after: 1s}
  - set: {RecipeNumber: 7, Request: true}
  - offline: plc
  - advance: 1m
  - online: plc
  - advance: 5s
  - expect: {tags: {Ack: false, Fault: true}}
