import type { Command } from "commander";

export function execCommands(_program: Command): void {}
