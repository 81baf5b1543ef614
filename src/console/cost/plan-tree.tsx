// The stages that a query ran, each above those that it read.
import { counted } from "../../core/amounts.ts";
import type { StageRun } from "../../core/trace.ts";
import { formatDuration, percent } from "../format.ts";

/** `resultRows` stands in for the count of a stage that gave the response itself. */
type Props = { stages: StageRun[]; durationMs: number; resultRows?: number };

function Branches({ stages, ...shared }: Props) {
  const { durationMs, resultRows } = shared;
  return (
    <ul>
      {stages.map(({ title, steps, rows, start, end, inputs }) => {
        const [count, ms] = [rows ?? resultRows, (end ?? durationMs) - start];
        return (
          <li>
            <div class="stage">
              <span>
                <b>{title}</b>
                <span class="note">{steps.map((step) => ` → ${step}`).join("")}</span>
              </span>
              <span class="number">{count === undefined ? "the result" : counted(count, "row")}</span>
              <span class="number">{formatDuration(ms)}</span>
              <span class="meter track">
                <span
                  class="wanted"
                  style={{ marginLeft: percent(start, durationMs), width: percent(ms, durationMs) }}
                />
              </span>
            </div>
            {inputs.length > 0 && <Branches stages={inputs} {...shared} />}
          </li>
        );
      })}
    </ul>
  );
}

export const PlanTree = (props: Props) => (
  <section class="plan" aria-label="Plan">
    <div class="toolbar">
      <h3>Plan</h3>
      <span class="note">The rows that each stage gave, and its time with that of the stages below it</span>
    </div>
    <Branches {...props} />
  </section>
);
