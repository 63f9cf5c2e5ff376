import { type DeliveredFact, webhookDelivered } from "../../schemas/github.ts";
import { deliveryRows } from "../../schemas/tables/core.ts";
import { insert, type Projector } from "../../streams/index.ts";
import { factsOf } from "./payload.ts";

export const projectGithub: Projector = ({ id, type, data }, { stream }) => {
  if (stream !== "GITHUB" || type !== webhookDelivered) return [];
  const { event, payload } = data as DeliveredFact["data"];
  const { owner, repository: name, action, sender } = factsOf(payload);
  const repository = owner && name && `${owner}/${name}`;
  return [insert(deliveryRows, { delivery_id: id, event, action, repository, sender })];
};
