// Points a lock file's addresses on the public registry at the machine's mirror, or back again.
// Usage: node lock_addresses.cjs to-mirror|back LOCK_FILE
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");

const [direction, lockFile] = process.argv.slice(2);
const saved = `${process.env.TMPDIR}/original-addresses.json`;
const ADDRESS = /https?:\/\/[^\s"'#,}]+/g;

// What a package manager uses when nothing configures it, with no scheme and no final slash.
function defaultRegistry(manager) {
  const env = { PATH: process.env.PATH, HOME: "/nonexistent", npm_config_globalconfig: "/dev/null" };
  const { stdout } = spawnSync(manager, ["config", "get", "registry"], { env, cwd: "/", encoding: "utf8" });
  return /^https?:(\/\/\S+?)\/?$/m.exec(stdout ?? "")?.[1];
}

function rewrite(replacement) {
  fs.writeFileSync(lockFile, fs.readFileSync(lockFile, "utf8").replace(ADDRESS, replacement));
}

if (direction === "to-mirror") {
  const mirror = process.env.npm_config_registry;
  const registries = mirror ? ["npm", "yarn"].map(defaultRegistry).filter(Boolean) : [];
  const originals = {};
  rewrite((address) => {
    const bare = address.replace(/^https?:/, "");
    const registry = registries.find((each) => bare.startsWith(`${each}/`));
    if (!registry) return address;
    const mirrored = mirror + bare.slice(registry.length);
    originals[mirrored] = address;
    return mirrored;
  });
  fs.writeFileSync(saved, JSON.stringify(originals));
} else {
  const originals = JSON.parse(fs.readFileSync(saved, "utf8"));
  rewrite((address) => originals[address] ?? address);
}
