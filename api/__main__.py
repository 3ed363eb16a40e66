"""`python -m tagwright.api`, which is how the systemd unit finds the command."""

from tagwright.api.cli import app

app(prog_name="tagwright")
