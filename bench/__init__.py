"""Times Isotach against Zarr, TileDB, omfiles and xarray. Run it with `make bench`."""

import os
import sys

# OpenBLAS reads these when numpy is first imported. Set, they hold the peers to slower kernels.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)

# Ingest looks here for ecCodes, and so uses the same library as the peers.
os.environ["VIRTUAL_ENV"] = sys.prefix
