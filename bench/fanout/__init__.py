"""Fan-out, the headline benchmark: one tag is written, and N workflows each write a tag of their own.

`procedure` takes each side through the same phases, in a process of its own. The sides (`ours` and
`node_red/side.js`) only obey: each reads a request as a line of JSON, and answers with one.
"""
