"""The files that workflows keep under the data folder's `files/`."""
