import type { AddressInfo } from "node:net";
import { AgentCard, Task } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor, DefaultRequestHandler } from "@a2a-js/sdk/server";
import { DatabaseTaskStore } from "@a2a-js/sdk/server/database";
import { jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { Kysely, PostgresDialect } from "kysely";
import pg from "pg";

/** The least that the SDK lets an agent do: one finished task, and so one write. */
const executor: AgentExecutor = {
  async execute({ taskId: id, contextId, userMessage }, bus) {
    const parts = [{ text: userMessage.parts[0]?.content?.value }];
    const artifacts = [{ artifactId: "result", parts }];
    const status = { state: "TASK_STATE_COMPLETED" };
    bus.publish(AgentEvent.task(Task.fromJSON({ id, contextId, status, artifacts })));
    bus.finished();
  },
  async cancelTask() {},
};

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 32 });
const requestHandler = new DefaultRequestHandler(
  AgentCard.fromJSON({
    name: "peer",
    capabilities: {},
    supportedInterfaces: [{ protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  }),
  new DatabaseTaskStore(new Kysely({ dialect: new PostgresDialect({ pool }) })),
  executor,
);
const server = express()
  .use("/a2a", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .listen(0, "127.0.0.1", () => process.send?.((server.address() as AddressInfo).port));
server.keepAliveTimeout = 0;
