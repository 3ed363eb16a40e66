"""Reading a spreadsheet's tag list, and editing a plant file's text. `importing` puts the two together."""
