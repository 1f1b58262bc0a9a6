// A reporter for Jest that prints nothing, and records each file's results when it is over.
const { openReport } = require("./node_report.cjs");

module.exports = class {
  record = openReport({ listable: true });

  onTestResult(_, { testFilePath, testResults, failureMessage, testExecError }) {
    for (const { ancestorTitles, title, status, failureMessages } of testResults) {
      const message = (failureMessages ?? []).map((text) => text.split(/\n +at /)[0]).join("\n");
      const known = status === "passed" || status === "failed";
      this.record(testFilePath, [...ancestorTitles, title], known ? status : "skipped", message);
    }
    if (testExecError) this.record(testFilePath, [], "error", failureMessage ?? testExecError.message);
  }
};
