"""The web console's pages."""

from tagwright.api.console.page import all_pages

routes = [route for pages in all_pages() for route in pages]
