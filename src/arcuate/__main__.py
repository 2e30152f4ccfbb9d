import sys

from arcuate.cli import main

sys.exit(main())
