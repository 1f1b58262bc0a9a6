// A reporter for Vitest that prints nothing, and records each file's results when it is over.
import { openReport } from "./node_report.cjs";

const STATUSES = { pass: "passed", fail: "failed" };

export default class {
  record = openReport({ listable: true });
  done = new Set();

  onTestModuleEnd(module) {
    this.file(module.task);
  }

  onTestRunEnd(modules) {
    for (const module of modules) this.file(module.task);
  }

  // Before Vitest 3, this is all there is.
  onFinished(files = []) {
    for (const file of files) this.file(file);
  }

  file(file) {
    if (this.done.has(file.id)) return;
    this.done.add(file.id);
    // Several projects may run one file, and finish in any order.
    const project = file.projectName ? [`[${file.projectName}]`] : [];
    this.task(file, project, file.filepath);
  }

  task(task, names, path) {
    const message = task.result?.errors?.map((error) => `${error.name}: ${error.message}`).join("\n");
    if (!task.tasks) return this.record(path, names, STATUSES[task.result?.state] ?? "skipped", message);
    for (const inner of task.tasks) this.task(inner, [...names, inner.name], path);
    if (message) this.record(path, names, "error", message);
  }
}
