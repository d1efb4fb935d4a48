"""`asc.runtime`"""

from labkit.asc.runtime import config

__all__ = ["config"]
