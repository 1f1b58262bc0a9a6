// Writes a package-lock.json with the versions of a date, for `npm install` to follow.
// A dependency with no suitable release by then, such as one that a patch adds, is left for that install to add.
// Usage: node npm_as_of.cjs DATE MESSAGE_IF_THE_REGISTRY_HAS_NO_DATES
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { drop, manifests, namedIn, run } = require("./absent_packages.cjs");

const MAX_TRIES = 20;
const TABLES = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];

// npm ignores `--before` for a package whose releases have no dates, so one dependency is looked up first.
function registryLacksDates() {
  const manifest = JSON.parse(fs.readFileSync("package.json", "utf8"));
  const dependencies = TABLES.flatMap((table) => Object.entries(manifest[table] ?? {}));
  const [name] = dependencies.find(([, range]) => /^[~^>=\d]/.test(range)) ?? [];
  if (!name || process.env.REMEND_OFFLINE_INSTALL) return false;
  const { status, stdout } = spawnSync("npm", ["view", "--json", "--", name, "time"], { encoding: "utf8" });
  return status === 0 && !/"\d+\.\d+\.\d+[^"]*":/.test(stdout);
}

function writeLock(date) {
  const args = ["install", "--package-lock-only", "--ignore-scripts", `--before=${date}`];
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const { status, complaints } = run("npm", args);
    if (status === 0) return true;
    if (drop(namedIn(complaints), TABLES).length > 0) continue;
    if (args.includes("--legacy-peer-deps")) break;
    args.push("--legacy-peer-deps"); // npm before 7 did not install peers, so theirs may conflict
  }
  return false;
}

if (registryLacksDates()) {
  console.log(process.argv[3]);
  process.exit(1);
}
const originals = manifests().map((file) => [file, fs.readFileSync(file)]);
process.exitCode = writeLock(process.argv[2]) ? 0 : 1;
for (const [file, content] of originals) {
  if (!content.equals(fs.readFileSync(file))) fs.writeFileSync(file, content);
}
