import sys

from ltm.cli.main import main

sys.exit(main())
