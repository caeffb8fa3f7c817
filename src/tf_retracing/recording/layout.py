"""The names and layout of the files in a saved recording. docs/architecture.md describes them."""

import mmap

FORMAT = 2
HEADER = "tf_retracing_recording"  # The key of the format's number, in a log's first line.
RUN_LOG = "run.jsonl"
PROCESS_LOGS = "process-*.jsonl"
COUNTERS_SUFFIX = ".counters"
# recorder/startup/ can't import the package, so it repeats the next three values.
FOLDER_VARIABLE = "TF_RETRACING_RECORDING"
UNSEEN_SUFFIX = ".unseen"
ERROR_SUFFIX = ".error"

# A counters file holds rows of 64-bit integers. Row 0 is a header, and every other row belongs to a build or
# a thread. ROW is the number of integers in a row.
ROW = 8
FORMAT_1_ROW = 4
LINES_WRITTEN, FILE_BYTES = range(2)  # The header's columns, from which a reader detects lost data.
FIRST_CHUNK_BYTES = mmap.ALLOCATIONGRANULARITY
