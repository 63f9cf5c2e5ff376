import { once } from "node:events";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";

/**
 * An agent on the official server SDK, offering one protocol version under a path, as kagent does.
 * `answer` gets the message's text, and gives the reply's or throws.
 */
export async function a2aAgent(defer, version, answer) {
  const app = express();
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  defer(() => server.close().closeAllConnections());
  const agent = {
    url: `http://127.0.0.1:${server.address().port}/agents/one`,
    cancelled: [],
    methods: new Set(),
  };
  const contexts = new Map();
  const finish = (bus, taskId, state) =>
    bus.publish(
      AgentEvent.statusUpdate(
        TaskStatusUpdateEvent.fromJSON({
          taskId,
          contextId: contexts.get(taskId),
          status: { state },
        }),
      ),
    );
  const executor = {
    async execute({ taskId, contextId, userMessage }, bus) {
      contexts.set(taskId, contextId);
      bus.publish(
        AgentEvent.task(
          Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } }),
        ),
      );
      try {
        const artifact = {
          artifactId: "result",
          parts: [{ text: await answer(userMessage.parts[0].content.value) }],
        };
        bus.publish(
          AgentEvent.artifactUpdate(
            TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact }),
          ),
        );
        finish(bus, taskId, "TASK_STATE_COMPLETED");
      } catch {
        finish(bus, taskId, "TASK_STATE_FAILED");
      }
    },
    async cancelTask(taskId, bus) {
      agent.cancelled.push(taskId);
      finish(bus, taskId, "TASK_STATE_CANCELED");
    },
  };
  const about = {
    name: "one",
    description: "",
    version: "1",
    capabilities: {},
    defaultInputModes: ["text"],
    defaultOutputModes: ["text"],
    skills: [],
  };
  const card = {
    ...about,
    supportedInterfaces: [{ url: agent.url, protocolBinding: "JSONRPC", protocolVersion: version }],
  };
  const oldCard = {
    ...about,
    url: agent.url,
    protocolVersion: "0.3.0",
    preferredTransport: "JSONRPC",
  };
  const requestHandler = new DefaultRequestHandler(
    AgentCard.fromJSON(card),
    new InMemoryTaskStore(),
    executor,
  );
  app.get("/agents/one/.well-known/agent-card.json", (_, response) =>
    response.json(version === "0.3" ? oldCard : card),
  );
  app.use(
    "/agents/one",
    express.json(),
    (request, _, next) => agent.methods.add(request.body.method) && next(),
  );
  app.use(
    "/agents/one",
    jsonRpcHandler({
      requestHandler,
      userBuilder: UserBuilder.noAuthentication,
      legacyCompat: { enabled: true },
    }),
  );
  return agent;
}
