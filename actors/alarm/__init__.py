"""Alarms: a condition that stays raised until it is gone, and asks for attention until someone gives it."""
