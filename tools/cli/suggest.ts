import type { Command } from "commander";

export function suggestCommands(_program: Command): void {}
