# Configuration for the bugs table's repositories that need some. JSON-java is built against Debian's JUnit.
stleary/JSON-java:
  setup: "true"
  test: |
    export CLASSPATH=out:src/test/resources:/usr/share/java/junit4.jar:/usr/share/java/hamcrest.jar
    javac -encoding UTF-8 -d out -sourcepath src/main/java:src/test/java src/test/java/org/json/junit/XMLConfigurationTest.java
    java org.junit.runner.JUnitCore org.json.junit.XMLConfigurationTest
cktan/tomlc17:
  test: make -C test/scanvalue test
