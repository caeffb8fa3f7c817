"""asv's install step: the lock file that the environment's TF variable names, and the checked-out project."""

import os
import subprocess
import sys
from pathlib import Path

label = os.environ["TF"]
lock = Path(__file__).with_name("nightly.txt" if "dev" in label else f"{label}.txt")
# Without bytecode, importing TensorFlow takes about three times as long.
install = ["uv", "pip", "install", "--python", sys.executable, "--compile-bytecode", "--no-deps"]
# With its dependencies, the project could replace the pinned TensorFlow.
subprocess.run([*install, "-r", str(lock), "--reinstall-package", "tf-retracing", sys.argv[1]], check=True)
