"""The files of a saved recording. docs/architecture.md describes them."""

import mmap

FORMAT = 2
HEADER = "tf_retracing_recording"  # The key of the format's number, in a log's first line.
RUN_LOG = "run.jsonl"
PROCESS_LOGS = "process-*.jsonl"
COUNTERS_SUFFIX = ".counters"
# recorder/startup/ can't import the package, and repeats these.
FOLDER_VARIABLE = "TF_RETRACING_RECORDING"
UNSEEN_SUFFIX = ".unseen"
ERROR_SUFFIX = ".error"

# A counters file is rows of 64-bit integers. Row 0 is its own, and each other is a build's or a thread's.
ROW = 8
FORMAT_1_ROW = 4
LINES_WRITTEN, FILE_BYTES = range(2)  # The places in row 0, by which a reader knows of any loss.
FIRST_CHUNK_BYTES = mmap.ALLOCATIONGRANULARITY
