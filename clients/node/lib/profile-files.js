// Reads the files that a profile names. The server reads none for a caller, and may be on another machine.
"use strict";

const { readFileSync, statSync } = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const { ProfileError } = require("./errors.js");

// A variant, which follows the last colon. That of a Windows drive, or one in a file's name, starts none.
const VARIANT = /(?<!^):[^:/\\]+(?<!\.ya?ml|\.json)$/i;
// No bundled name has a dot or a slash.
const PATH_MARK = /[./\\]/;
// The key's value: a list in brackets, a list of dashes, or the rest of the line.
const EXTENDS = /\bextends["']?\s*:\s*(\[[^\]]*\]|(?:-.*\s*)+|.*)/g;

// The `profile` and `files` of a request for a new server.
function withFiles(profile) {
  const files = new Map();

  function add(file) {
    if (files.has(file)) return;
    files.set(file, read(file));
    addParents(parentsIn(files.get(file)), path.posix.dirname(file));
  }

  // One that is missing is left to the server, whose error gives the line that names it.
  function addParents(references, folder) {
    for (const parent of references.map(fileOf).filter(Boolean)) {
      const file = path.isAbsolute(parent) ? parent : path.posix.join(folder, parent);
      if (isFile(file)) add(file);
    }
  }

  const references = [profile].flat().map((each) => {
    const reference = each?.protocol === "file:" ? fileURLToPath(each) : each;
    if (typeof reference !== "string") {
      addParents([reference?.extends].flat(), ".");
      return reference;
    }
    const portable = reference.replaceAll(path.sep, "/");
    if (fileOf(portable)) add(fileOf(portable));
    return portable;
  });
  // The server loads a bundled profile only once, provided that it is named outside a list.
  return { profile: references.length === 1 ? references[0] : references, files: Object.fromEntries(files) };
}

function fileOf(reference) {
  const file = typeof reference === "string" ? reference.replace(VARIANT, "") : "";
  return PATH_MARK.test(file) ? file : undefined;
}

function isFile(file) {
  try {
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

// What follows each `extends` in YAML or JSON. Only the server parses the file; this finds what to send with it.
function parentsIn(text) {
  return [...text.replace(/(^|\s)#.*/g, "$1").matchAll(EXTENDS)]
    .flatMap(([, value]) => value.split(/[\r\n,[\]{}]/))
    .map((word) => word.trim().replace(/^-\s+/, "").replace(/^(["'])(.*)\1$/, "$2"));
}

function read(file) {
  let bytes;
  try {
    bytes = readFileSync(file);
  } catch (cause) {
    throw new ProfileError(`cannot read ${path.resolve(file)} (${cause.code})`, { cause });
  }
  // Windows PowerShell saves text as UTF-16.
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new ProfileError(`${file} is not valid ${encoding}; save it as UTF-8`, { cause });
  }
}

module.exports = { withFiles };
