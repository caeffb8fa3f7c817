"""Reads the process's resident memory. This runs around every trace, so it has to be quick."""

import mmap
import os
import sys

if sys.platform == "linux":

    def resident_bytes() -> int:
        """Return resident memory without file pages, such as TensorFlow's code, which workers share."""
        file = os.open("/proc/self/statm", os.O_RDONLY)  # Reading this is much faster than psutil.
        try:
            pages = os.read(file, 128).split()
            return (int(pages[1]) - int(pages[2])) * mmap.PAGESIZE
        finally:
            os.close(file)

else:
    import psutil

    def resident_bytes() -> int:
        """Return resident memory."""
        return int(psutil.Process().memory_info().rss)
