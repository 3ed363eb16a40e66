"""The sections of a plant, in the order they are checked and started. Each refers only to earlier ones."""

from tagwright.actors.alarm.section import ALARMS
from tagwright.actors.cron.section import JOBS
from tagwright.actors.device import DEVICES
from tagwright.actors.handlers import HANDLERS
from tagwright.actors.tag import TAGS
from tagwright.actors.workflow.section import WORKFLOWS

SECTIONS = {section.name: section for section in (DEVICES, TAGS, WORKFLOWS, HANDLERS, JOBS, ALARMS)}
