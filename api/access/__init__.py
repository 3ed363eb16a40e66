"""Who may do what: users, their sessions, tokens and roles. Nothing here knows HTTP."""
