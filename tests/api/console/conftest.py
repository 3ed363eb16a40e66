from support.browser import console as console
