// The ways from a thread back into the project, and decision traces.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch } from "./support/browser.mjs";
import { settles, studio } from "./support/studio.mjs";

const browser = await launch();
after(() => browser.close());

test("a branch is saved as a case", async (t) => {
  const it = await studio(t, browser);
  await it.newChat();
  await it.send('say {"fare": "PLUS"}');
  await it.choose("Save as a case");
  await it.submit({ Id: "flex" });
  await settles(() => it.texts("dialog .problem"), /is taken/);
  await it.submit({ Id: "", Tags: "new, smoke" });
  await settles(() => it.texts(".toast"), /fares-001 at cases.jsonl:3/);
  assert.deepEqual(JSON.parse(it.read("cases.jsonl").split("\n")[2]), {
    caseId: "fares-001",
    input: 'say {"fare": "PLUS"}',
    expected: { fare: "PLUS" },
    tags: ["new", "smoke"],
  });
});

test("a stored trace and a case's own are drawn as graphs", async (t) => {
  const it = await studio(t, browser);
  await it.api("POST /api/traces", {
    trace_id: "t",
    agent_id: "a",
    workflow_id: "w",
    entity_type: "claim",
    entity_id: "<b>17",
  });
  for (const id of ["Small", "New"]) await it.api("POST /api/traces/t/steps", { id, title: id });
  await it.api("POST /api/traces/t/relations", { parent_id: "Small", child_id: "New", is_pro: false });
  await it.api("POST /api/traces/t/seal", { action: "approve" });
  await it.named("link", "Traces").click();
  await it.named("link", "claim <b>17").click();
  await settles(() => it.texts(".card b"), ["approve", "Pro", "Con"]);

  const config = JSON.parse(it.read("promptmanager.config.json"));
  config.suites[0].trace = "passive";
  it.write("promptmanager.config.json", JSON.stringify(config));
  it.mock.answers.chat = "- Low risk\n\nRejected.";
  await it.api("POST /studio/started", { suite: "fares" });
  await it.go("live");
  await it.click("Show the trace");
  await settles(() => it.texts(".card"), ["rejectRejected.", "Prorisk_assessmentLow risk"]);
});
