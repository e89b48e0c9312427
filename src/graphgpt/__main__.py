import sys

from graphgpt.cli import main

sys.exit(main())
