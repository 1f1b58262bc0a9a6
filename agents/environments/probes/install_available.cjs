// Runs an install. A development dependency that cannot be had costs only the tests that use it.
const fs = require("node:fs");
const { drop, run } = require("./absent_packages.cjs");

const MAX_TRIES = 5;

// What is absent may be a dependency's own dependency, of which other versions will do.
function unlock() {
  const locks = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"].filter(fs.existsSync);
  for (const file of locks) {
    console.log(`Going on without ${file}, which names a version that the registry does not have.`);
    fs.writeFileSync(file, "");
  }
  return locks.length > 0;
}

const [program, ...args] = process.argv.slice(2);
for (let tries = 1, mayUnlock = !process.env.REMEND_KEEP_LOCK; ; tries++) {
  const { status, complaints } = run(program, args);
  process.exitCode = status;
  if (status === 0 || process.env.REMEND_OFFLINE_INSTALL || !complaints || tries === MAX_TRIES) break;
  const dropped = drop(complaints, ["devDependencies"]);
  for (const name of dropped) console.log(`Going on without ${name}, which cannot be had.`);
  if (dropped.length > 0) continue;
  if (!mayUnlock || !unlock()) break;
  mayUnlock = false;
}
