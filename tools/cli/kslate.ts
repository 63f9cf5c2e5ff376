#!/usr/bin/env node
import { agentCommands } from "./agents.ts";
import { createProgram, runProgram } from "./program.ts";
import { readCommands } from "./record-reads.ts";
import { writeCommands } from "./record-writes.ts";

const program = createProgram("kslate", "Shared records. A record is named CLASS/ID.");

writeCommands(program);
readCommands(program);
agentCommands(program);

await runProgram(program);
