// npm's unmodified client against a real server. It prints "ok" if every call did as it should.
import assert from "node:assert/strict";
import { MemoryClient, MemoryNotFoundError, ValidationError } from "mem0ai";

const [apiKey, host] = [process.env.MEMFOLD_API_KEY!, `${process.env.MEMFOLD_URL}/mem0`];
const client = new MemoryClient({ apiKey, host });
const ann = { filters: { user_id: "ann" } };
const said = (content: string) => [{ role: "user" as const, content }];
const plain = (text: string) => text.replace("[unverified] ", "");
const texts = (reply: any) => reply.results.map((one: any) => plain(one.memory)).sort();
const [PEANUTS, CELLO, TRAIN] = ["I am allergic to peanuts.", "I play the cello.", "I take the night train."];

await client.ping();
const ids = { userId: "ann", agentId: "chef", appId: "kitchen", runId: "monday" };
const metadata = { keep_snake: [1, { keepCamel: true }] };
const picture = { role: "user" as const, content: { type: "image_url" as const, image_url: { url: "data:," } } };
const added: any = await client.add([...said(PEANUTS), picture], {
  ...ids,
  metadata,
  timestamp: 1_700_000_000,
  expirationDate: "2999-01-01",
});
assert.equal(added.status, "PENDING");
const polled = await fetch(`${host}/v1/event/${added.eventId}/?wait=30`, { headers: { Authorization: `Token ${apiKey}` } });
const event = await polled.json();
assert.deepEqual([event.status, texts(event)], ["SUCCEEDED", [PEANUTS]]);

const put = async (text: string, userId = "ann") =>
  ((await client.add(said(text), { userId, infer: false })) as any).results[0].id as string;
const [cello, train] = [await put(CELLO), await put(TRAIN)];
await put(TRAIN, "bob");

const [hit, ...others] = (await client.search("which foods must they avoid?", { ...ann, topK: 1, rerank: true })).results;
const expected = { ...ids, metadata, expirationDate: "2999-01-01", createdAt: "2023-11-14T22:13:20Z" };
assert.deepEqual([hit, others], [{ ...hit, ...expected, memory: `[unverified] ${PEANUTS}` }, []]);
assert.deepEqual({ ...(await client.get(hit.id)), score: hit.score }, hit);
assert.deepEqual(texts(await client.getAll({ filters: { AND: [ann.filters, { run_id: "*" }] } })), [PEANUTS]);
const page = await client.getAll({ ...ann, page: 2, pageSize: 2 });
assert.deepEqual([page.count, page.next, texts(page)], [3, null, [PEANUTS]]);

const updated: any = await client.update(hit.id, { text: "I avoid nuts.", metadata: { seen: 2 }, expirationDate: null });
assert.deepEqual([updated.metadata, updated.expirationDate], [{ ...metadata, seen: 2 }, null]);
await client.delete(hit.id, { deleteLinked: true });
await assert.rejects(client.get(hit.id), MemoryNotFoundError);
const history = (await client.history(hit.id)).map((one) => [one.event, one.newMemory && plain(one.newMemory)]);
assert.deepEqual(history, [["ADD", PEANUTS], ["UPDATE", "I avoid nuts."], ["DELETE", null]]);

await client.batchUpdate([{ memoryId: cello, text: "I play the viola." }]);
await client.batchDelete([train]);
assert.deepEqual(texts(await client.getAll(ann)), ["I play the viola."]);
await assert.rejects(client.deleteAll({ userId: undefined }), ValidationError);
await client.deleteAll({ userId: "ann" });
assert.deepEqual(texts(await client.getAll({ filters: { user_id: "*" } })), [TRAIN]);

await assert.rejects(client.search("train", { filters: { userId: "ann" } }), /userId is not supported/);
await assert.rejects(client.getProject({}), /not supported/);
assert.equal((await client.users({ page: 1, pageSize: 1 })).results.length, 1);
await client.deleteUsers({ userId: "ann" });
assert.deepEqual((await client.users()).results.map((one) => [one.type, one.name, one.totalMemories]), [["user", "bob", 1]]);
await client.deleteUsers();
assert.equal((await client.users()).count, 0);
console.log("ok");
