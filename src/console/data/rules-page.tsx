// Load and drop rules. A change shows what it would drop before it can be saved.
import { useState } from "preact/hooks";
import type { Rule } from "../../catalog/rules.ts";
import { segmentsText } from "../../cli/tasks/reports.ts";
import type { RetentionReport } from "../../maintenance/drop.ts";
import type { DataSourceSummary } from "../../server/console/data-sources.ts";
import { postJson } from "../api.ts";
import { Confirm } from "../dialog.tsx";
import { quoted } from "../format.ts";
import { linkTo, type Loaded, usePolled, usePreview } from "../hooks.ts";
import { Problem, Select, Table, TextInput } from "../widgets.tsx";

const ROUTE = "druid/coordinator/v1/rules";
const DEFAULT_RULES = "_default";

/** Each type's words, and the field that follows them. */
const TYPES: Record<Rule["type"], { words: string; field?: "period" | "interval" }> = {
  loadForever: { words: "Keep everything" },
  loadByPeriod: { words: "Keep the last", field: "period" },
  loadByInterval: { words: "Keep the interval", field: "interval" },
  dropBeforeByPeriod: { words: "Drop what is older than", field: "period" },
  dropByPeriod: { words: "Drop the last", field: "period" },
  dropByInterval: { words: "Drop the interval", field: "interval" },
  dropForever: { words: "Drop everything" },
};

const EXAMPLES = { period: "P30D", interval: "2025-01-01/2025-02-01" };
const COLD = { tieredReplicants: {}, useDefaultTierForNull: false };
const HOT = { tieredReplicants: { _default_tier: 1 } };

type Fields = {
  type: Rule["type"];
  period?: string;
  interval?: string;
  tieredReplicants?: Record<string, number> | null;
  useDefaultTierForNull?: boolean | null;
};

const isLoad = ({ type }: Fields): boolean => type.startsWith("load");

const isHot = ({ tieredReplicants: tiers, useDefaultTierForNull }: Fields): boolean =>
  tiers ? Object.values(tiers).some((count) => count > 0) : (useDefaultTierForNull ?? true);

function ruleText(rule: Fields): string {
  const { words, field } = TYPES[rule.type];
  return [words, field && rule[field], isLoad(rule) && (isHot(rule) ? "in the cache" : "in deep storage")]
    .filter(Boolean)
    .join(" ");
}

function withType(rule: Fields, type: Rule["type"]): Fields {
  const { field } = TYPES[type];
  return {
    type,
    ...(field && { [field]: rule[field] ?? "" }),
    ...(isLoad({ type }) && (isLoad(rule) && isHot(rule) ? HOT : COLD)),
  };
}

function RuleFields({ rule, onChange }: { rule: Fields; onChange: (rule: Fields) => void }) {
  const { field } = TYPES[rule.type];
  return (
    <>
      <Select
        aria-label="Rule"
        value={rule.type}
        options={Object.entries(TYPES).map(([type, { words }]) => [type, words])}
        onChange={(type) => onChange(withType(rule, type as Rule["type"]))}
      />
      {field && (
        <TextInput
          aria-label={field}
          placeholder={`Such as ${EXAMPLES[field]}`}
          value={rule[field]!}
          onChange={(text) => onChange({ ...rule, [field]: text })}
        />
      )}
      {isLoad(rule) && (
        <Select
          aria-label="Where"
          value={isHot(rule) ? "hot" : "cold"}
          options={[
            ["cold", "in deep storage"],
            ["hot", "in the cache"],
          ]}
          onChange={(where) => onChange({ ...rule, ...(where === "hot" ? HOT : COLD) })}
        />
      )}
    </>
  );
}

/** What rules would drop, worked out when this is shown, so that a question never repeats an older answer. */
const useDrops = (path: string, rules: Fields[]): Loaded<RetentionReport> =>
  usePreview(JSON.stringify(rules), (signal) => postJson<RetentionReport>(`${path}?dryRun=true`, rules, signal));

function Drops({ data, error }: Loaded<RetentionReport>) {
  if (!data) return error ? <Problem message={error} /> : <p class="note">Working out what they would drop…</p>;
  const lines = data.dropped.map((drop) => `These rules drop from ${quoted(drop.dataSource)}: ${segmentsText(drop)}.`);
  return (
    <p role="status" class={lines.length > 0 ? "problem" : undefined}>
      {lines.join("\n") || "These rules drop nothing now."}
    </p>
  );
}

type Change = { path: string; rules: Fields[] };

const DraftDrops = ({ path, rules }: Change) => <Drops {...useDrops(path, rules)} />;

function Question({
  name,
  path,
  rules,
  onSet,
  onClose,
}: Change & { name: string; onSet: () => void; onClose: () => void }) {
  const drops = useDrops(path, rules);
  return (
    <Confirm
      title={`Set the rules of ${quoted(name)}?`}
      action="Set the rules"
      onConfirm={drops.data && (() => postJson(path, rules).then(onSet))}
      onClose={onClose}
    >
      <RuleList rules={rules} />
      <Drops {...drops} />
    </Confirm>
  );
}

/** Edits that are not saved, by datasource. The console's shell holds them, so that they outlast a visit to another page. */
export function useRuleDrafts() {
  const [drafts, setDrafts] = useState(new Map<string, Fields[] | undefined>());
  return {
    get: (name: string): Fields[] | undefined => drafts.get(name),
    set: (name: string, rules: Fields[] | undefined): void => setDrafts((old) => new Map(old).set(name, rules)),
  };
}

type Drafts = ReturnType<typeof useRuleDrafts>;

type EditorProps = { name: string; stored: Fields[]; drafts: Drafts; onSaved: () => void };

function Editor({ name, stored, drafts, onSaved }: EditorProps) {
  const [isAsking, setAsking] = useState(false);
  const setRules = (next: Fields[] | undefined): void => drafts.set(name, next);
  // Without a draft the page follows the stored rules, which others may change.
  const [path, rules] = [`${ROUTE}/${encodeURIComponent(name)}`, drafts.get(name) ?? stored];
  const isChanged = JSON.stringify(rules) !== JSON.stringify(stored);
  function onSet(): void {
    setAsking(false);
    setRules(undefined);
    onSaved();
  }
  return (
    <>
      <ol class="rules">
        {rules.map((rule, at) => (
          <li>
            <span class="toolbar">
              <RuleFields rule={rule} onChange={(next) => setRules(rules.with(at, next))} />
              {at > 0 && (
                <button class="quiet" onClick={() => setRules(rules.toSpliced(at - 1, 2, rule, rules[at - 1]!))}>
                  Move up
                </button>
              )}
              <button class="quiet" onClick={() => setRules(rules.toSpliced(at, 1))}>
                Remove
              </button>
            </span>
          </li>
        ))}
      </ol>
      {isChanged && <DraftDrops {...{ path, rules }} />}
      <div class="toolbar">
        <button onClick={() => setRules([...rules, { type: "loadByPeriod", period: EXAMPLES.period, ...HOT }])}>
          Add a rule
        </button>
        <button class="primary" aria-disabled={!isChanged} onClick={() => setAsking(isChanged)}>
          Save
        </button>
        {isChanged && (
          <>
            <button onClick={() => setRules(undefined)}>Discard</button>
            <span class="note">These edits are not saved.</span>
          </>
        )}
      </div>
      {isAsking && <Question {...{ name, path, rules, onSet }} onClose={() => setAsking(false)} />}
    </>
  );
}

const RuleList = ({ rules }: { rules: Fields[] }) =>
  rules.length === 0 ? (
    <p class="note">No rules.</p>
  ) : (
    <ol class="rules">
      {rules.map((rule) => (
        <li>{ruleText(rule)}</li>
      ))}
    </ol>
  );

type Props = {
  dataSources: DataSourceSummary[];
  name: string | null;
  mayWrite: boolean;
  commit: number | undefined;
  drafts: Drafts;
};

export function RulesPage({ dataSources, name, mayWrite, commit, drafts }: Props) {
  const [saves, setSaves] = useState(0);
  const { data, error } = usePolled<Record<string, Rule[]>>(ROUTE, {
    everyMs: () => undefined,
    version: `${commit} ${saves}`,
  });
  if (!data) return <Problem message={error} />;
  const all = new Map(Object.entries(data));
  const rulesOf = (owner: string): Fields[] => all.get(owner) ?? [];
  const order = (
    <p class="note">
      The first rule that matches a time chunk decides: a datasource's own, and then those of {DEFAULT_RULES}.
    </p>
  );
  if (name !== null)
    return (
      <section class="card">
        <div class="toolbar">
          <a href={linkTo("rules")}>Rules</a> /<h1>{name}</h1>
        </div>
        {order}
        {mayWrite ? (
          <Editor key={name} name={name} stored={rulesOf(name)} drafts={drafts} onSaved={() => setSaves(saves + 1)} />
        ) : (
          <RuleList rules={rulesOf(name)} />
        )}
      </section>
    );
  const owners = new Set([...dataSources.map((source) => source.name), ...all.keys()]);
  owners.delete(DEFAULT_RULES);
  return (
    <section class="card">
      <h1>Rules</h1>
      {order}
      <Table
        label="Rules"
        rows={[...owners, DEFAULT_RULES]}
        columns={[
          { title: "Datasource", cell: (owner) => <a href={linkTo("rules", owner)}>{owner}</a> },
          {
            title: "Rules",
            kind: "wide",
            cell: (owner) => rulesOf(owner).map(ruleText).join("; ") || <i class="note">none of its own</i>,
          },
        ]}
      />
    </section>
  );
}
