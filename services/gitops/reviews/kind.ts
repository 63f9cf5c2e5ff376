import { noticeRaised } from "../../../schemas/chat.ts";
import { type AggregateKind, type Aggregates, subjectOf } from "../../../streams/index.ts";
import { type Command, type Decided, decide } from "./decide.ts";
import { compact, evolve, initialState, type ReviewsState } from "./state.ts";

export const reviewsKind: AggregateKind<ReviewsState, Command, Decided, void> = {
  name: "reviews",
  stream: "DECISIONS",
  prefix: subjectOf("DECISIONS", "reviews"),
  stateVersion: 1,
  initial: initialState,
  decide(state, command, time) {
    const facts = decide(state, command, time).map((fact) =>
      "number" in fact.data ? { ...fact, record: command.recordOf?.(fact.data) } : fact,
    );
    return { facts, result: undefined };
  },
  evolve(state, event) {
    if (event.type !== noticeRaised) evolve(state, event, event.time);
  },
  compact,
};

export type Reviews = Aggregates<ReviewsState, Command, Decided, void>;
