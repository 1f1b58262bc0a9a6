// Runs an install, and retries it without the development dependencies that are not available.
const fs = require("node:fs");
const { drop, run } = require("./absent_packages.cjs");

const MAX_TRIES = 5;

// Empties the lock files, and returns whether there were any.
// The missing package may be an indirect dependency, of which another version will do.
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
  for (const name of dropped) console.log(`Going on without ${name}, which is not available.`);
  if (dropped.length > 0) continue;
  if (!mayUnlock || !unlock()) break;
  mayUnlock = false;
}
