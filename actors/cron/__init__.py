"""Cron jobs, and the calendar that they share with the `schedule` trigger."""
