import { expect, test } from "vitest";
import { ruleEvaluator, parseRules } from "../../src/catalog/rules.ts";
import { DAY } from "../../src/core/time/calendar.ts";
import { applyRetention, previewRetention } from "../../src/maintenance/drop.ts";
import { publish, segment } from "../support/catalogs.ts";
import { memoryStorage } from "../support/memory-storage.ts";
import { days, daysText, openInMemory, runRestore } from "../support/upkeep.ts";

const NOW = 10.5 * DAY;
const DROP = { type: "dropForever" };

// One letter for each of the days 6 to 11: hot, cold or dropped. Three days before now is the middle of day 7.
test.each([
  [[], "cccccc"],
  [[{ type: "loadForever" }], "hhhhhh"],
  [[{ type: "loadForever", tieredReplicants: { hot: 0, _default_tier: 1 } }], "hhhhhh"],
  [[{ type: "loadForever", tieredReplicants: { _default_tier: 0 } }, DROP], "cccccc"],
  [[{ type: "loadForever", tieredReplicants: {} }], "cccccc"],
  [[{ type: "loadForever", useDefaultTierForNull: false }], "cccccc"],
  [[{ type: "loadByPeriod", period: "P3D" }, DROP], "dhhhhh"],
  [[{ type: "loadByPeriod", period: "P3D", includeFuture: false }], "chhhhc"],
  [[{ type: "loadByInterval", interval: daysText(7.5, 9) }], "chhccc"],
  [[{ type: "dropByInterval", interval: daysText(7.5, 9) }], "ccdccc"],
  [[{ type: "dropByPeriod", period: "P3D" }], "ccdddd"],
  [[{ type: "dropByPeriod", period: "P3D", includeFuture: false }], "ccddcc"],
  [[{ type: "dropBeforeByPeriod", period: "P3D" }, { type: "loadForever" }], "dhhhhh"],
  [[{ type: "dropBeforeByPeriod", period: "P2DT12H" }], "ddcccc"],
])("%j gives %s", (rules, want) => {
  const judge = ruleEvaluator(parseRules(rules, "rules"), NOW);
  expect([6, 7, 8, 9, 10, 11].map((day) => judge(days(day, day + 1))[0]).join("")).toBe(want);
});

test.each([
  [DROP, "rules: expected array"],
  [[{ type: "broadcastForever" }], 'rules[0].type: the rule "broadcastForever" is not supported'],
  [[DROP, { type: "dropAll" }], "rules[1].type"],
  [[{ type: "dropByPeriod" }], "rules[0].period: is required"],
  [[{ type: "dropBeforeByPeriod", period: "P-1D" }], "rules[0].period: must not be negative"],
  [[{ type: "dropByInterval", interval: "2024" }], "rules[0].interval"],
  [[{ type: "dropForever", period: "P1D" }], 'rules[0]: Unrecognized key: "period"'],
  [[{ type: "loadForever", tieredReplicants: { hot: -1 } }], "rules[0].tieredReplicants.hot"],
])("refuses %j", (rules, message) => expect(() => parseRules(rules, "rules")).toThrow(message));

async function threeDays() {
  const storage = memoryStorage();
  const catalog = await openInMemory(storage);
  for (const dataSource of ["events", "other"]) {
    const segments = [6, 8, 10].map((day) => segment(`${dataSource}${day}`, day * DAY, (day + 1) * DAY));
    await publish(catalog, segments, { dataSource });
  }
  return { storage, catalog };
}

test("rules live in the log, and a datasource's come before the default", async () => {
  const { storage, catalog } = await threeDays();
  const other = await openInMemory(storage);
  let changes = 0;
  other.onChange(() => changes++);
  expect(catalog.hotSegments(NOW)).toEqual([]);
  const own = [{ type: "loadByInterval", interval: daysText(10, 11), tieredReplicants: {} }];
  const fallback = [{ type: "loadByPeriod", period: "P3D" }];
  await catalog.setRules("events", own);
  await catalog.setRules("_default", fallback);
  await catalog.setRules("events", own);
  expect(catalog.version()).toBe(4);
  await other.refresh();
  await other.refresh();
  expect(changes).toBe(1);
  expect(other.allRules()).toEqual([
    { dataSource: "_default", rules: fallback },
    { dataSource: "events", rules: own },
  ]);
  expect(other.hotSegments(NOW).map(({ id }) => id)).toEqual(["other10", "events8", "other8"]);
});

test("retention drops what is due, once, and can be undone", async () => {
  const { storage, catalog } = await threeDays();
  await catalog.setRules("events", [{ type: "dropBeforeByPeriod", period: "P1D" }]);
  const stale = await openInMemory(storage);
  expect(await applyRetention({ catalog }, NOW)).toMatchObject({
    dropped: [{ dataSource: "events", version: 4, intervals: [daysText(6, 7), daysText(8, 9)], rows: 4 }],
  });
  await catalog.setRules("events", []);
  await runRestore(catalog);
  expect(await applyRetention({ catalog: stale }, NOW)).toEqual({ dropped: [] });
  expect(stale.descriptors("events", [days(0, 20)])).toHaveLength(3);
});

test("a dry run tells what the rules would drop, and writes nothing", async () => {
  const { storage, catalog } = await threeDays();
  await catalog.setRules("other", [{ type: "loadByInterval", interval: daysText(0, 9) }]);
  const before = new Map(storage.objects);
  expect(await previewRetention({ catalog }, "_default", [DROP], NOW)).toMatchObject({
    dropped: [
      { dataSource: "events", version: null, segments: 3 },
      { dataSource: "other", version: null, intervals: [daysText(10, 11)] },
    ],
  });
  expect(await previewRetention({ catalog }, "other", [], NOW)).toEqual({ dropped: [] });
  expect(storage.objects).toEqual(before);
});
