"""The parts of `tag_import`: reading a spreadsheet's tag list, and editing a plant file's text."""
