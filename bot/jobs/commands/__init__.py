"""One module for each command in `bot.triggers.commands.VERBS`, with the function `handle`."""
