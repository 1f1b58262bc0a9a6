// Runs a package manager, and takes the dependencies that it cannot get out of the manifests.
const { execFileSync, spawnSync } = require("node:child_process");
const fs = require("node:fs");

const ABSENT = /\b(E?404|ERR_PNPM_FETCH_404|ETARGET|No matching version|No versions available|No candidates found|ls-remote)\b/;

// Returns the command's exit status, and the lines in which it says that a package is not available.
function run(program, args) {
  const { status, stdout, stderr } = spawnSync(program, args, { encoding: "utf8", maxBuffer: 2 ** 26 });
  const output = `${stdout}${stderr}`;
  console.log(output);
  return { status: status ?? 1, complaints: output.split("\n").filter((line) => ABSENT.test(line)).join("\n") };
}

// The paths of the package.json files that git tracks.
function manifests() {
  const listed = execFileSync("git", ["ls-files", "-z", "package.json", "*/package.json"], { encoding: "utf8" });
  return listed.split("\0").filter(Boolean);
}

// Deletes from these tables of each manifest the dependencies that the complaints name. Returns their names.
function drop(complaints, tables) {
  const named = /(@[\w.-]+\/)?[\w.-]+(?=@|\/-\/| - )|(?<=No versions available for )\S+/g;
  const words = new Set(complaints.replace(/%2f/gi, "/").match(named));
  const dropped = [];
  for (const file of manifests()) {
    try {
      const manifest = JSON.parse(fs.readFileSync(file, "utf8"));
      for (const dependencies of tables.map((table) => manifest[table] ?? {})) {
        for (const [name, version] of Object.entries(dependencies)) {
          const repository = /([\w.-]+\/[\w.-]+?)(\.git)?(#.*)?$/.exec(version)?.[1];
          if (!words.has(name) && !(repository && complaints.includes(`/${repository}`))) continue;
          delete dependencies[name];
          fs.writeFileSync(file, JSON.stringify(manifest));
          dropped.push(name);
        }
      }
    } catch {} // a test's broken manifest
  }
  return dropped;
}

module.exports = { drop, manifests, run };
