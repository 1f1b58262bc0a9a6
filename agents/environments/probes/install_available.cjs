// Runs an install, and retries it without the development dependencies and locked versions that are not available.
// What it leaves out is listed in $PREFIX/left-out. $REMEND_MAY_LEAVE_OUT is "*" for a baseline. For a changed tree
// it is the baseline's list, and nothing else is left out.
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { drop, namedIn, run } = require("./absent_packages.cjs");

const MAX_TRIES = 5;
const LOCKS = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"];

function record(entry) {
  fs.appendFileSync(`${process.env.PREFIX}/left-out`, `${entry}\n`);
}

// Takes the chosen development dependencies out of the manifests, and returns whether there were any.
function dropDevelopment(isChosen) {
  const dropped = drop(isChosen, ["devDependencies"]);
  for (const entry of dropped) {
    console.log(`Going on without ${entry}, which is not available.`);
    record(entry);
  }
  return dropped.length > 0;
}

// Empties the chosen lock files, and returns whether there were any.
// The missing package may be an indirect dependency, of which another version will do.
function unlock(isChosen) {
  const locks = LOCKS.filter((file) => lockEntries.has(file) && isChosen(lockEntries.get(file)));
  for (const file of locks) {
    console.log(`Going on without ${file}, which names a version that the registry does not have.`);
    fs.writeFileSync(file, "");
    record(lockEntries.get(file));
    lockEntries.delete(file);
  }
  return locks.length > 0;
}

// Leaves out what the complaints name, or else the lock files. Returns whether there was anything to leave out.
function leaveOutAbsent(complaints) {
  return dropDevelopment(namedIn(complaints)) || (!process.env.REMEND_KEEP_LOCK && unlock(() => true));
}

// Leaves out what the baseline's install did, where it is unchanged. Returns whether there was any.
function leaveOutAsBaseline() {
  const entries = process.env.REMEND_MAY_LEAVE_OUT.split("\n");
  const dropped = dropDevelopment((name, version) => entries.includes(`${name}@${version}`));
  return unlock((entry) => entries.includes(entry)) || dropped;
}

const digest = (file) => createHash("sha256").update(fs.readFileSync(file)).digest("hex");
const lockEntries = new Map(LOCKS.filter(fs.existsSync).map((file) => [file, `${file} ${digest(file)}`]));
const leaveOut = process.env.REMEND_MAY_LEAVE_OUT === "*" ? leaveOutAbsent : leaveOutAsBaseline;
const [program, ...args] = process.argv.slice(2);
for (let tries = 1; ; tries++) {
  const { status, complaints } = run(program, args);
  process.exitCode = status;
  if (status === 0 || !complaints || tries === MAX_TRIES || !leaveOut(complaints)) break;
}
