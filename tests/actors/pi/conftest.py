from support.pi import site

__all__ = ["site"]
