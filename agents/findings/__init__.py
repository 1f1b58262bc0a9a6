"""Runs static analysers in the sandbox, and proves that their findings were fixed."""
