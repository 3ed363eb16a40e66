"""What must reach its destination even if that is away: e-mail, MQTT messages and durable HTTP requests."""
