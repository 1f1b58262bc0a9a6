// Writes a runner's results to the report folder, each as it comes.
const fs = require("node:fs");
const path = require("node:path");

const { REMEND_REPORTS, REMEND_CLAIMED, REMEND_ROOT } = process.env;

// Takes the report folder for this runner. One that a test starts finds none, and is not recorded.
function claim() {
  process.env.REMEND_CLAIMED = REMEND_REPORTS;
  delete process.env.REMEND_REPORTS;
}

// Opens a report, and returns the function that adds a test to it. With no names, the row stands for the file.
// A runner is `listable` if, under $REMEND_LIST_ONLY, it reports every test as skipped and runs none.
function openReport({ listable = false } = {}) {
  const log = fs.openSync(`${REMEND_REPORTS ?? REMEND_CLAIMED}/${process.hrtime.bigint()}.jsonl`, "a");
  const [write, stringify] = [fs.writeSync, JSON.stringify]; // tests mock these
  return (file, names, status, message) => {
    file = file ? path.relative(REMEND_ROOT, file.replace(/^file:\/\//, "")) : null;
    const id = [file, ...names].filter(Boolean).join(" > ");
    write(log, stringify({ id, file, status, listable, message: String(message ?? "").slice(0, 4000) }) + "\n");
  };
}

module.exports = { claim, openReport };
