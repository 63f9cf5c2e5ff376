import { availableParallelism, cpus } from "node:os";
import { Argument, Command } from "commander";
import { againstEtcd } from "./against-etcd.ts";
import { againstInserts, againstStatement } from "./against-postgres.ts";
import { auditBench } from "./audit.ts";
import { brokerBench } from "./broker.ts";
import { consoleBench } from "./console.ts";
import { forensicsBench } from "./forensics.ts";
import { gitopsBench } from "./gitops.ts";
import { growth } from "./growth.ts";
import { limitsBench } from "./limits.ts";
import { replicas } from "./replicas.ts";
import { atScale } from "./scale.ts";
import { storm } from "./storm.ts";
import { threeNodes } from "./three-nodes.ts";
import { turns } from "./turns.ts";
import { watchers } from "./watchers.ts";
import { webhooks } from "./webhooks.ts";

const benchmarks = {
  etcd: againstEtcd,
  statement: againstStatement,
  cluster: threeNodes,
  rebuild: againstInserts,
  replicas,
  watchers,
  storm,
  turns,
  webhooks,
  sets: () => atScale("sets"),
  appends: () => atScale("appends"),
  broker: brokerBench,
  gitops: gitopsBench,
  audit: auditBench,
  forensics: forensicsBench,
  console: consoleBench,
  limits: limitsBench,
  growth,
};

await new Command("npm run bench --")
  .description("Measures fleetlog dev on loopback, with every write synced. Run nothing beside it.")
  .addArgument(new Argument("[benchmark...]", "default: all").choices(Object.keys(benchmarks)))
  .action(async (chosen: string[]) => {
    console.log(
      `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}\n`,
    );
    for (const [name, run] of Object.entries(benchmarks)) {
      if (chosen.length > 0 && !chosen.includes(name)) continue;
      await run();
      console.log();
    }
  })
  .parseAsync();
