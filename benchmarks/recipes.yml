# Configuration for the bugs table's repositories that need some.
cktan/tomlc17:
  test: make -C test/scanvalue test
