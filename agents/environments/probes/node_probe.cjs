// Loaded into every Node process of a test command. If the process is Jest, Vitest or Mocha, its results are recorded.
const fs = require("node:fs");
const path = require("node:path");

const reports = process.env.REMEND_REPORTS;
const root = process.env.REMEND_ROOT;
const STATUSES = { passed: "passed", failed: "failed" };

// Opens a report, and returns the function that adds a test to it. With no names, the row stands for the file.
function openReport() {
  const log = fs.openSync(`${reports}/${process.hrtime.bigint()}.jsonl`, "a");
  const write = fs.writeSync; // tests mock the file system
  return (file, names, status, message) => {
    file = file ? path.relative(root, file) : null;
    const id = [file, ...names].filter(Boolean).join(" > ");
    write(log, JSON.stringify({ id, file, status, message: String(message ?? "").slice(0, 4000) }) + "\n");
  };
}

function addArguments(...added) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...added);
}

// Jest and Vitest write the same JSON.
function convertOnExit(output) {
  process.on("exit", () => {
    if (!fs.existsSync(output)) return;
    const record = openReport();
    for (const file of JSON.parse(fs.readFileSync(output, "utf8")).testResults) {
      for (const test of file.assertionResults) {
        const message = (test.failureMessages ?? []).map((text) => text.split(/\n +at /)[0]).join("\n");
        record(file.name, [...test.ancestorTitles, test.title], STATUSES[test.status] ?? "skipped", message);
      }
      if (file.status === "failed" && !file.assertionResults.some((test) => test.status === "failed")) {
        record(file.name, [], "error", file.message);
      }
    }
  });
}

function watchMocha(program) {
  const { Runner } = require(require.resolve("mocha", { paths: [program] }));
  const run = Runner.prototype.run;
  Runner.prototype.run = function (...args) {
    Runner.prototype.run = run;
    delete process.env.REMEND_REPORTS;
    const record = openReport();
    this.on("pass", (test) => record(test.file, test.titlePath(), "passed"));
    this.on("pending", (test) => record(test.file, test.titlePath(), "skipped"));
    this.on("fail", (test, error) =>
      record(test.file, test.titlePath(), test.type === "hook" ? "error" : "failed", error),
    );
    return run.apply(this, args);
  };
}

function attach() {
  const program = fs.realpathSync(process.argv[1]);
  const output = `${reports}/${process.pid}.json`;
  const given = (option) => process.argv.some((arg) => arg.startsWith(option));
  if (/\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli(\.js)?)$/.test(program)) return watchMocha(program);
  if (given("--outputFile")) return;
  if (/\/vitest\/vitest\.mjs$/.test(program)) {
    addArguments(...(given("--reporter") ? [] : ["--reporter=default"]), "--reporter=json");
    addArguments(`--outputFile.json=${output}`);
  } else if (/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/.test(program)) {
    addArguments("--json", `--outputFile=${output}`);
  } else {
    return;
  }
  delete process.env.REMEND_REPORTS; // a runner that a test starts is not recorded
  convertOnExit(output);
}

if (reports && require("node:worker_threads").isMainThread && fs.existsSync(process.argv[1] ?? "")) attach();

module.exports = { openReport };
