"""Runs the GitHub Action's last step as `python -m bot.action`."""

import sys

from bot.action.step import main
from bot.cli import collect_garbage_rarely

collect_garbage_rarely()
sys.exit(main())
