#!/usr/bin/env node
// This folder is CommonJS, since starting Node's loader for ES modules would add a tenth to a cold start.
// The exit code stays 1 if the process runs out of work before `main` has ended.
process.exitCode = 1;
require('../dist/cli.cjs')
  .main(process.argv)
  .then((code) => {
    process.exitCode = code;
  });
