from support.mesh import site  # noqa: F401
