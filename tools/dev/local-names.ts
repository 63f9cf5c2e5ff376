import dns from "node:dns";
import { isIP, type LookupFunction } from "node:net";

// Loaded with --import, it stands in for a cluster's DNS: a name in LOCAL_NAMES leads to all of its
// addresses, in any order, and Node connects to the first that listens.

const names = new Map<string, string[]>(
  Object.entries(JSON.parse(process.env.LOCAL_NAMES ?? "{}")),
);
const usual = dns.lookup as LookupFunction;

const lookup: LookupFunction = (name, options, callback) => {
  const addresses = names.get(name);
  if (!addresses) return usual(name, options, callback);
  const first = Math.floor(Math.random() * addresses.length);
  const turned = [...addresses.slice(first), ...addresses.slice(0, first)];
  const found = turned.map((address) => ({ address, family: isIP(address) }));
  setImmediate(callback, null, found);
};
Object.assign(dns, { lookup });
