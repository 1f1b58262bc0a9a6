"""Stage 3: runs a command in the sandbox and reads its test results."""
