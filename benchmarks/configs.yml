# The keys of remend.yml for the repositories of the model trials that need some.
cktan/tomlc17:
  test: make -C test/scanvalue test

# Whole suites take many minutes here, so the reviews' evidence runs one file. The reviewer may run any test.
pydata/xarray:
  test: pytest xarray/tests/test_utils.py
pytest-dev/pytest:
  test: pytest testing/test_compat.py
sphinx-doc/sphinx:
  test: pytest tests/test_util_matching.py
sympy/sympy:
  test: pytest sympy/core/tests/test_basic.py

# Its `test` script also measures coverage and bundle size, and downloads sites for integration tests.
postcss/postcss:
  test: pnpm run unit
