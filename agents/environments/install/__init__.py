"""Stage 2, what it needs: provides toolchains, installs dependencies, and caches both."""
