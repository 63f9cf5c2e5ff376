import type { TerminalState } from "./chat.ts";
import type { Fact } from "./envelope.ts";

/** The built-in agent's identity, and its name on the bus. */
export const agentIdentity = "fleetlog:agent";
export const agentExecutor = "fleetlog-agent";

export const agentHeard = "fleetlog.agent.heard.v1";
export const agentStepped = "fleetlog.agent.step.v1";
export const agentCalled = "fleetlog.agent.called.v1";
export const agentAnswered = "fleetlog.agent.answered.v1";
export const agentFinished = "fleetlog.agent.finished.v1";

export interface ToolRequest {
  id: string;
  name: string;
  /** As the model wrote them, which may not be JSON. */
  arguments: string;
}

/** One answer of the model. */
export interface Step {
  model: string;
  text: string;
  calls: ToolRequest[];
  input_tokens: number;
  output_tokens: number;
  /** The endpoint reported no usage, so it was worked out from the lengths. */
  estimated?: true;
  /** The model ran out of room before it had finished. */
  cut?: true;
  duration_ms: number;
}

export interface ToolAnswer {
  text: string;
  /** The code that it failed with. */
  error?: string;
}

export interface Ending {
  state: TerminalState;
  text: string;
}

/** What the agent does in a task. `call` is the place of a tool call in its step, from 0. */
export type Entry =
  | Fact<typeof agentHeard, { message: string; text: string }>
  | Fact<typeof agentStepped, Step>
  /** Only before a call that may change something. */
  | Fact<typeof agentCalled, { call: number; name: string }>
  | Fact<typeof agentAnswered, ToolAnswer & { call: number; name: string }>
  | Fact<typeof agentFinished, Ending & { session: string }>;

export type AgentFact = Entry & { data: { task: string; run: number } };
