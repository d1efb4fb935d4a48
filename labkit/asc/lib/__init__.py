"""`asc.lib`"""

from labkit.asc.lib import runtime

__all__ = ["runtime"]
