// Timing, averaging and printing.

/** The value of `work`, its milliseconds, and the milliseconds of CPU that it added to `cpuMs()`. */
export async function timed(work, cpuMs = async () => ownCpuMs()) {
  const cpuBefore = await cpuMs();
  const start = performance.now();
  const value = await work();
  const ms = performance.now() - start;
  return { value, ms, cpuMs: (await cpuMs()) - cpuBefore };
}

export function ownCpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

export function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export const geometricMean = (numbers) => Math.exp(numbers.reduce((sum, n) => sum + Math.log(n), 0) / numbers.length);

/** How queries warm up before they are timed as warm. */
export const WARMING = { warmUpMs: 1500, warmUps: 1 };

/**
 * Runs each contestant in turn, `warmUps + runs` times, and gives the median of each number that it returns. They take
 * turns to go first, so that none always inherits another's garbage. Before all that they warm up for `warmUpMs`,
 * since a short query needs many runs before its JavaScript is compiled.
 */
export async function interleaved(contestants, { runs, warmUps, warmUpMs = 0 }) {
  for (const end = performance.now() + warmUpMs; performance.now() < end;) for (const run of contestants) await run();
  const results = contestants.map(() => []);
  for (let run = 0; run < warmUps + runs; run++) {
    for (let turn = 0; turn < contestants.length; turn++) {
      const i = (run + turn) % contestants.length;
      const result = await contestants[i]();
      if (run >= warmUps) results[i].push(result);
    }
  }
  return results.map((all) =>
    Object.fromEntries(Object.keys(all[0]).map((key) => [key, median(all.map((result) => result[key]))])),
  );
}

export const figure = (number) =>
  number.toLocaleString("en-US", { maximumFractionDigits: number < 100 ? 1 : 0, minimumFractionDigits: 0 });
export const times = (ratio) => `${ratio.toFixed(2)}x`;
export const mebibytes = (bytes) => figure(bytes / 2 ** 20);

/** Starts a Markdown table, and returns the function that prints a row of it. Cells left out are empty. */
export function printTable(title, headings) {
  const widths = headings.map((heading, i) => Math.max(heading.length, i === 0 ? 34 : 6));
  function printRow(...cells) {
    const padded = widths.map((width, i) => String(cells[i] ?? "")[i === 0 ? "padEnd" : "padStart"](width));
    console.log(`| ${padded.join(" | ")} |`);
  }
  console.log(`\n${title}\n`);
  printRow(...headings);
  printRow(...widths.map((width, i) => (i === 0 ? "-".repeat(width) : `${"-".repeat(width - 1)}:`)));
  return printRow;
}
