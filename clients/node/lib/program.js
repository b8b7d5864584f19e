// Finding the `mcp-simulator` command, and how to launch it.
"use strict";

const { accessSync, constants, statSync } = require("node:fs");
const path = require("node:path");

function isExecutable(file) {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

// The absolute path of a program given by name or by path, or undefined. Node's own search would miss a `.cmd`.
function findProgram(name, platform = process.platform) {
  const isWindows = platform === "win32";
  const needsEnding = isWindows && !/\.(exe|cmd|bat)$/i.test(name);
  const names = needsEnding ? [".exe", ".cmd", ".bat"].map((ending) => name + ending) : [name];
  const onPath = (process.env.PATH ?? "").split(path.delimiter).filter(Boolean);
  const folders = path.basename(name) === name ? onPath.map((each) => each.replace(/^"(.*)"$/, "$1")) : ["."];
  return folders.flatMap((folder) => names.map((each) => path.resolve(folder, each))).find(isExecutable);
}

// The arguments of `spawn`. Only a shell runs a batch file, such as a shim of pyenv-win, so `words` must need no quotes.
function spawnArguments(program, words) {
  const options = { windowsHide: true };
  if (!/\.(cmd|bat)$/i.test(program)) return [program, words, options];
  return [`"${program}" ${words.join(" ")}`, [], { ...options, shell: true }];
}

module.exports = { findProgram, spawnArguments };
