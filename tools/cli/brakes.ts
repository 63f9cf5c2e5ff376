import type { Command } from "commander";

export function brakesCommands(_program: Command): void {}
