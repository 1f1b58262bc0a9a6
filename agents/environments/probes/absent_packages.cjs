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

// Returns a function that says whether the complaints name a dependency, given its name and version.
function namedIn(complaints) {
  const named = /(@[\w.-]+\/)?[\w.-]+(?=@|\/-\/| - )|(?<=No versions available for )\S+/g;
  const words = new Set(complaints.replace(/%2f/gi, "/").match(named));
  return (name, version) => {
    const repository = /([\w.-]+\/[\w.-]+?)(\.git)?(#.*)?$/.exec(version)?.[1];
    return words.has(name) || Boolean(repository && complaints.includes(`/${repository}`));
  };
}

// Deletes the chosen dependencies from these tables of each manifest. Returns each as `name@version`.
function drop(isChosen, tables) {
  const dropped = [];
  for (const file of manifests()) {
    try {
      const manifest = JSON.parse(fs.readFileSync(file, "utf8"));
      for (const dependencies of tables.map((table) => manifest[table] ?? {})) {
        for (const [name, version] of Object.entries(dependencies)) {
          if (!isChosen(name, version)) continue;
          delete dependencies[name];
          fs.writeFileSync(file, JSON.stringify(manifest));
          dropped.push(`${name}@${version}`);
        }
      }
    } catch {} // a test's broken manifest
  }
  return dropped;
}

module.exports = { drop, manifests, namedIn, run };
