// Loaded into every Node process of a test command. If the process is a known runner, its results are recorded.
const fs = require("node:fs");
const path = require("node:path");
const threads = require("node:worker_threads");
const { claim, openReport } = require("./node_report.cjs");

const listOnly = "REMEND_LIST_ONLY" in process.env;

// Adds Remend's reporter to Jest's or Vitest's arguments, beside the usual one.
function addReporter(option, file) {
  const end = process.argv.indexOf("--");
  const usual = process.argv.some((arg) => arg.startsWith(option)) ? [] : [`${option}=default`];
  const noTest = listOnly ? ["--testNamePattern=(?!)"] : [];
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...usual, `${option}=${file}`, ...noTest);
  claim();
}

// Returns the path of a stub that re-exports a probe from a node_modules folder.
// Vite refuses to load a file from outside the project, but leaves one in node_modules to Node.
function forVite(name) {
  const file = path.join(process.env.REMEND_REPORTS, "node_modules", name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, `export { default } from ${JSON.stringify(path.join(__dirname, name))};`);
  return file;
}

// Records Mocha's results, by listening to the events of its first run.
function watchMocha(program) {
  const { Runner } = require(require.resolve("mocha", { paths: [program] }));
  const run = Runner.prototype.run;
  Runner.prototype.run = function (...args) {
    Runner.prototype.run = run;
    claim();
    const record = openReport({ listable: true });
    if (listOnly) this.suite.eachTest((test) => (test.pending = true));
    this.on("pass", (test) => record(test.file, test.titlePath(), "passed"));
    this.on("pending", (test) => record(test.file, test.titlePath(), "skipped"));
    this.on("fail", (test, error) =>
      record(test.file, test.titlePath(), test.type === "hook" ? "error" : "failed", error),
    );
    return run.apply(this, args);
  };
}

// Records AVA's results. It takes no reporter, so this listens to the thread or process that runs each file.
function watchAva() {
  claim();
  const record = openReport();
  const listen = (worker, file) =>
    worker.on("message", ({ ava: { type, title, skip, todo, err } = {} }) => {
      const message = [err?.message, ...(err?.formattedDetails ?? err?.values ?? []).map((each) => each.formatted)];
      if (type === "test-passed") record(file, [title], "passed");
      if (type === "test-failed") record(file, [title], "failed", message.join("\n"));
      if (type === "selected-test" && (skip || todo)) record(file, [title], "skipped");
      if (/^(hook-failed|uncaught-exception|unhandled-rejection|internal-error)$/.test(type)) {
        record(file, [], "error", err?.message ?? err?.stack);
      }
    });
  threads.Worker = class extends threads.Worker {
    constructor(script, options) {
      super(script, options);
      if (options?.workerData?.options?.file) listen(this, options.workerData.options.file);
    }
  };
  const processes = require("node:child_process");
  const fork = processes.fork;
  processes.fork = (...args) => {
    const child = fork(...args);
    const send = child.send;
    child.send = (message, ...rest) => {
      if (message?.ava?.type === "options") listen(child, message.ava.options.file);
      return send.call(child, message, ...rest);
    };
    return child;
  };
  require("node:module").syncBuiltinESMExports();
}

// Records uvu's results. It takes no reporter, and its suites can be seen only as `suite.run()` binds each one.
function watchUvu() {
  claim();
  const record = openReport();
  const bind = Function.prototype.bind;
  const watch = (test, file, suite) => {
    const handler = test.handler;
    test.handler = async (...args) => {
      Function.prototype.bind = bind; // every file is loaded by now
      try {
        await handler(...args);
      } catch (error) {
        record(file, [suite, test.name], "failed", error?.message);
        throw error;
      }
      record(file, [suite, test.name], "passed");
    };
  };
  Function.prototype.bind = function (...args) {
    const [, context, suite] = args;
    if (this.name === "runner" && Array.isArray(context?.tests)) {
      const frames = new Error().stack.match(/(?<=[( ]|file:\/\/)\/[^():]+(?=:\d)/g) ?? [];
      const file = frames.find((frame) => frame !== __filename && !frame.includes("/node_modules/"));
      for (const test of [...context.tests, ...context.only]) watch(test, file, suite);
    }
    return bind.apply(this, args);
  };
}

const RUNNERS = [
  [/\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli(\.js)?)$/, watchMocha],
  [/\/vitest\/vitest\.mjs$/, () => addReporter("--reporter", forVite("vitest_reporter.mjs"))],
  [
    /\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/,
    () => addReporter("--reporters", path.join(__dirname, "jest_reporter.cjs")),
  ],
  [/\/ava\/(entrypoints\/)?cli\.m?js$/, watchAva],
  [/\/uvu\/bin\.js$/, watchUvu],
];

if (process.env.REMEND_REPORTS && threads.isMainThread && fs.existsSync(process.argv[1] ?? "")) {
  const program = fs.realpathSync(process.argv[1]);
  RUNNERS.find(([pattern]) => pattern.test(program))?.[1](program);
}
