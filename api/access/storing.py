"""How tokens and sessions are kept."""

import hashlib


def digest(secret: str) -> str:
    """A token or a cookie is random and long, so a quick hash is enough to make the stored form useless."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
