"""Reads the process's resident memory, which happens around every trace and so has to be quick."""

import mmap
import os
import sys

if sys.platform == "linux":

    def resident_bytes() -> int:
        """Less the pages of files, such as TensorFlow's code, which every worker shares."""
        file = os.open("/proc/self/statm", os.O_RDONLY)  # A fraction of psutil's time.
        try:
            pages = os.read(file, 128).split()
            return (int(pages[1]) - int(pages[2])) * mmap.PAGESIZE
        finally:
            os.close(file)

else:
    import psutil

    def resident_bytes() -> int:
        return int(psutil.Process().memory_info().rss)
