"""A script that runs asv with the plugin loaded, wherever asv's config is."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[2])
    from asv.main import main

    from tools.asv_driver import plugin

    plugin.setup()
    main()
