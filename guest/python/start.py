"""start.py RUNTIME: the Python fork server or, for a cold runtime, one run."""

import sys

from sandlot_runner import process

# multiprocessing's "spawn" imports this file again in its workers.
if __name__ == "__main__":
    process.main(sys.argv[1])
