"""The JavaScript sandbox. Its users need `pool`, `script` and `job`.

Workers import this package too, and must stay small, so it imports nothing itself.
"""
