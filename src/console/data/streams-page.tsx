// Kafka supervisors: how far behind each is, and what it has left out.
import { useState } from "preact/hooks";
import { formatCount } from "../../core/amounts.ts";
import type { RejectedMessage } from "../../ingest/stream/rejected.ts";
import type { SupervisorDescription as Supervisor } from "../../node/supervisors.ts";
import { request } from "../api.ts";
import { Confirm, DialogButton } from "../dialog.tsx";
import { formatMoment, quoted } from "../format.ts";
import { linkTo, useAction, usePolled } from "../hooks.ts";
import { Cell } from "../sql/cell.tsx";
import { Empty, Field, Figures, Problem, Table, TextArea } from "../widgets.tsx";

const ROUTE = "druid/indexer/v1/supervisor";

const BLANK_SPEC = {
  type: "kafka",
  spec: {
    dataSchema: {
      dataSource: "",
      timestampSpec: { column: "time", format: "auto" },
      dimensionsSpec: { useSchemaDiscovery: true },
      granularitySpec: { rollup: false },
    },
    ioConfig: {
      topic: "",
      consumerProperties: { "bootstrap.servers": "" },
      inputFormat: { type: "json" },
      useEarliestOffset: true,
    },
  },
};

const known = (count: number | null | undefined): string =>
  typeof count === "number" ? formatCount(count) : "unknown";

const State = ({ supervisor: { healthy, state, detailedState } }: { supervisor: Supervisor }) => (
  <span class={`status ${state === "RUNNING" ? "healthy" : healthy ? "canceled" : "unhealthy"}`}>
    {detailedState.toLowerCase().replaceAll("_", " ")}
  </span>
);

type Changing = { onChanged: (id?: string) => void };

function SpecDialog({
  title,
  spec,
  onChanged,
  onClose,
}: Changing & { title: string; spec: object; onClose: () => void }) {
  const [text, setText] = useState(JSON.stringify(spec, null, 2));
  async function submit(): Promise<void> {
    const { id } = (await (await request(ROUTE, { method: "POST", body: text })).json()) as { id: string };
    onClose();
    onChanged(id);
  }
  return (
    <Confirm title={title} action="Submit" onConfirm={submit} onClose={onClose}>
      <Field label="Spec, in Druid's JSON">
        <TextArea value={text} onChange={setText} />
      </Field>
      <p class="note">A supervisor with the same id takes this spec, and goes on from its offsets.</p>
    </Confirm>
  );
}

function Actions({
  supervisor: { id, spec, suspended, detailedState },
  onChanged,
}: Changing & { supervisor: Supervisor }) {
  const { error, run } = useAction();
  const post = (action: string) => request(`${ROUTE}/${encodeURIComponent(id)}/${action}`, { method: "POST" });
  const isHalted = suspended || detailedState === "STOPPED";
  const terminate = (onClose: () => void) => (
    <Confirm
      title={`Terminate the supervisor ${quoted(id)}?`}
      action="Terminate"
      onConfirm={() => post("terminate").then(() => onChanged())}
      onClose={onClose}
    >
      <p>It stops reading, and its spec is removed. Its rows and its offsets stay.</p>
    </Confirm>
  );
  return (
    <span class="toolbar end">
      <Problem message={error} />
      <button onClick={() => run(() => post(isHalted ? "resume" : "suspend").then(() => onChanged(id)))}>
        {isHalted ? "Resume" : "Suspend"}
      </button>
      <DialogButton
        label="Edit"
        dialog={(onClose) => (
          <SpecDialog title={`Change the spec of ${quoted(id)}?`} {...{ spec, onChanged, onClose }} />
        )}
      />
      <DialogButton label="Terminate" dialog={terminate} />
    </span>
  );
}

/** Listing them reads the bucket, so it is done again only when asked. */
function Rejected({ dataSource }: { dataSource: string }) {
  const [version, setVersion] = useState(0);
  const path = `thaw/v1/datasources/${encodeURIComponent(dataSource)}/rejected`;
  const { data = [], error } = usePolled<RejectedMessage[]>(path, {
    everyMs: () => undefined,
    version: String(version),
  });
  return (
    <section class="card">
      <div class="toolbar">
        <h2>The latest rejected messages</h2>
        <button class="end" onClick={() => setVersion(version + 1)}>
          Refresh
        </button>
      </div>
      <Problem message={error} />
      <Table
        label="Rejected messages"
        rows={data}
        columns={[
          { title: "Partition", cell: ({ topic, partition }) => topic && `${topic}:${partition}` },
          { title: "Offset", kind: "number", cell: ({ offset }) => offset },
          { title: "Reason", cell: ({ reason }) => <Cell value={reason} column="Reason" /> },
          {
            title: "Message",
            kind: "wide",
            cell: ({ value, valueBase64 }) => <Cell value={value ?? valueBase64 ?? null} column="Message" />,
          },
        ]}
      />
    </section>
  );
}

function Detail({ supervisor, mayWrite, onChanged }: Changing & { supervisor: Supervisor; mayWrite: boolean }) {
  const { id, dataSource, stream, rowStats, currentOffsets, latestOffsets, minimumLag, offsetsLastUpdated } =
    supervisor;
  const latestError = supervisor.recentErrors.at(-1);
  const errorTime = latestError?.timestamp ? `${formatMoment(Date.parse(latestError.timestamp))}: ` : "";
  return (
    <>
      <section class="card">
        <div class="toolbar">
          <a href={linkTo("streams")}>Streams</a> /<h1>{id}</h1>
          <State supervisor={supervisor} />
          {mayWrite && <Actions supervisor={supervisor} onChanged={onChanged} />}
        </div>
        <p>
          From <code>{stream}</code> into <a href={linkTo("datasources", dataSource)}>{dataSource}</a>
        </p>
        {latestError && <p class={supervisor.healthy ? "note" : "problem"}>{errorTime + latestError.message}</p>}
        <Figures
          figures={[
            [
              "Lag",
              known(supervisor.aggregateLag),
              offsetsLastUpdated ? `messages, at ${formatMoment(Date.parse(offsetsLastUpdated))}` : "",
            ],
            ["Rows stored", formatCount(rowStats.processed)],
            ["Skipped", formatCount(rowStats.thrownAway)],
            ["Rejected", formatCount(rowStats.unparseable)],
          ]}
        />
        <Table
          label="Partitions"
          rows={Object.keys({ ...currentOffsets, ...latestOffsets })}
          columns={[
            { title: "Partition", kind: "wide", cell: (partition) => partition },
            { title: "Next offset", kind: "number", cell: (partition) => known(currentOffsets[partition]) },
            { title: "End offset", kind: "number", cell: (partition) => known(latestOffsets[partition]) },
            { title: "Lag", kind: "number", cell: (partition) => known(minimumLag[partition]) },
          ]}
        />
      </section>
      {mayWrite && rowStats.unparseable > 0 && <Rejected dataSource={dataSource} />}
    </>
  );
}

export function StreamsPage({ id, mayWrite }: { id: string | null; mayWrite: boolean }) {
  const [changes, setChanges] = useState(0);
  const { data: all, error } = usePolled<Supervisor[]>("thaw/v1/supervisors", {
    everyMs: 2000,
    version: String(changes),
  });
  if (!all) return <Problem message={error} />;
  function onChanged(shown?: string): void {
    setChanges(changes + 1);
    location.hash = linkTo("streams", shown);
  }
  const supervisor = all.find((each) => each.id === id);
  if (supervisor)
    return (
      <>
        <Problem message={error} />
        <Detail {...{ supervisor, mayWrite, onChanged }} />
      </>
    );
  const create = (onClose: () => void) => (
    <SpecDialog title="New supervisor" spec={BLANK_SPEC} {...{ onChanged, onClose }} />
  );
  return (
    <section class="card">
      <div class="toolbar">
        <h1>Streams</h1>
        <span class="end">{mayWrite && <DialogButton label="New supervisor" dialog={create} />}</span>
      </div>
      <Problem message={error} />
      {all.length === 0 ? (
        <Empty title="There are no supervisors">
          A supervisor reads from Kafka. Rows that are sent over HTTP or by a writer need none.
        </Empty>
      ) : (
        <Table
          label="Supervisors"
          rows={all}
          keyOf={(each) => each.id}
          columns={[
            { title: "Supervisor", cell: (each) => <a href={linkTo("streams", each.id)}>{each.id}</a> },
            { title: "State", cell: (each) => <State supervisor={each} /> },
            { title: "Lag", kind: "number", cell: ({ aggregateLag }) => known(aggregateLag) },
            { title: "Topic", kind: "wide", cell: ({ stream }) => stream },
            { title: "Datasource", cell: ({ dataSource }) => dataSource },
            { title: "Rows", kind: "number", cell: ({ rowStats }) => formatCount(rowStats.processed) },
            { title: "Rejected", kind: "number", cell: ({ rowStats }) => formatCount(rowStats.unparseable) },
          ]}
        />
      )}
    </section>
  );
}
