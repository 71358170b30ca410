// Keeps temperatures with node-redis, as it would with RedisTimeSeries.
//
//   redoubt serve --resp-listen 127.0.0.1:6380
//   node examples/timeseries.mjs redis://127.0.0.1:6380
import { createClient } from "redis";

const MINUTE = 60_000;

const client = await createClient({ url: process.argv[2] }).connect();
await client.del(["temp:hall", "temp:hall:max"]);

await client.ts.create("temp:hall", { RETENTION: 24 * 60 * MINUTE, LABELS: { floor: "1" } });
await client.ts.create("temp:hall:max");
await client.ts.createRule("temp:hall", "temp:hall:max", "MAX", MINUTE);
await client.ts.mAdd([
  { key: "temp:hall", timestamp: 1000, value: 20.5 },
  { key: "temp:hall", timestamp: 2000, value: 21.5 },
  { key: "temp:hall", timestamp: 61_000, value: 19 },
]);

console.log(await client.ts.range("temp:hall", "-", "+"));
console.log(await client.ts.get("temp:hall:max"));
const averages = await client.ts.mRange("-", "+", "floor=1", { AGGREGATION: { type: "AVG", timeBucket: MINUTE } });
console.log(averages["temp:hall"]);

await client.close();
