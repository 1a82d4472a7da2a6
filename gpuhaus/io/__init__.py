"""Pictures and folders in, result files out."""

from gpuhaus.io.loading import Loaded, load_pictures
from gpuhaus.io.pictures import find_pictures, read_grey

__all__ = ["Loaded", "find_pictures", "load_pictures", "read_grey"]
