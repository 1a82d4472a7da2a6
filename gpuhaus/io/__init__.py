"""Pictures and folders in, result files out."""

from gpuhaus.io.choosing import Reading
from gpuhaus.io.frames import FrameSource
from gpuhaus.io.labels import read_decisions, read_labels
from gpuhaus.io.loading import Loaded, load_pictures
from gpuhaus.io.matches import write_matches
from gpuhaus.io.pictures import find_pictures, read_grey
from gpuhaus.io.preparing import Preprocessing
from gpuhaus.io.volumes import Volume, read_volume

__all__ = [
    "FrameSource",
    "Loaded",
    "Preprocessing",
    "Reading",
    "Volume",
    "find_pictures",
    "load_pictures",
    "read_decisions",
    "read_grey",
    "read_labels",
    "read_volume",
    "write_matches",
]
