"""Pictures and folders in, result files out."""

from gpuhaus.io.loading import Loaded, load_pictures
from gpuhaus.io.pictures import find_pictures, read_grey
from gpuhaus.io.preparing import Preprocessing
from gpuhaus.io.volumes import Volume, read_volume

__all__ = [
    "Loaded",
    "Preprocessing",
    "Volume",
    "find_pictures",
    "load_pictures",
    "read_grey",
    "read_volume",
]
