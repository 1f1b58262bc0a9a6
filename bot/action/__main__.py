import sys

from bot.action.step import main
from bot.cli import collect_garbage_rarely

collect_garbage_rarely()
sys.exit(main())
