"""`counter` and `timeInState` tags, which add up what another tag does, by periods such as shifts."""
