"""Pictures of a run, drawn from its trace. All of these are labkit's own."""

from labkit.views.display import pipes, streams, tiling
from labkit.views.explorer import explore_tiling

__all__ = ["explore_tiling", "pipes", "streams", "tiling"]
