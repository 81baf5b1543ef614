// String functions on bytes. Those that count characters or know letters leave a text that is not ASCII as a fallback row.
import { MAX_STRING_LENGTH } from "../../expression/limits.ts";
import { likePieces } from "../../expression/patterns.ts";
import { ANY_BYTE, type Ptr } from "../../kernels/kernels.ts";
import { reusedRoom, textsOf } from "../../kernels/texts.ts";
import type { VectorContext } from "../vector-context.ts";
import { constantStep } from "./forms.ts";
import { withFallbacks, isLong, isText, newValues, newMask, strictStep, unionMaker } from "./step.ts";
import type { Argument, StepVector, Rule, Step } from "./step.ts";

const ascii = (context: VectorContext, text: Argument): Step =>
  withFallbacks(context, text.as("text"), (texts, mask) =>
    context.arena.kernels.markNonAscii(texts, context.size, mask),
  );

const constantText = (arg: Argument | undefined): string | undefined =>
  typeof arg?.constant === "string" && arg.constant.isWellFormed() ? arg.constant : undefined;

const MAX_COUNT = 2n ** 31n - 1n;

/** The argument as a constant that is not negative, capped above any text's length. Undefined if it is none. */
function constantCount(arg: Argument | undefined): number | undefined {
  const count = arg?.constant;
  return typeof count === "bigint" && count >= 0n ? Number(count < MAX_COUNT ? count : MAX_COUNT) : undefined;
}

/**
 * A step whose `write` makes new bytes, `growth` times as many as its inputs have at the most. A vector of more than one
 * string may have is left to the row interpreter, which knows the limits.
 */
function writing(
  context: VectorContext,
  inputs: Step[],
  growth: number,
  write: (texts: Ptr[], bytes: Ptr, output: Ptr) => void,
): Step {
  const { kernels } = context.arena;
  const room = reusedRoom(context.arena);
  return strictStep(context, "text", inputs, (output, texts) => {
    const bytes = growth * texts.reduce((sum, vector) => sum + kernels.totalLength(vector, context.size), 0);
    if (bytes <= MAX_STRING_LENGTH) return write(texts, room(bytes), output);
    kernels.fillLongs(output, context.size, 0n);
    return context.everyRow;
  });
}

const concat: Rule = ({ context, args }) => {
  if (!args.every((arg) => isText(arg) || isLong(arg))) return undefined;
  const parts = context.arena.array(Uint32Array, args.length);
  const inputs = args.map((arg) => arg.as("text"));
  return writing(context, inputs, 1, (texts, bytes, output) => {
    parts.set(texts);
    context.arena.kernels.joinTexts(parts.byteOffset, parts.length, context.size, bytes, output);
  });
};

/** A rule whose first argument is a string. */
const ofText =
  (build: (context: VectorContext, text: Argument, others: Argument[]) => Step | undefined): Rule =>
  ({ context, args: [text, ...others] }) =>
    isText(text!) ? build(context, text!, others) : undefined;

const changingCase = (firstLetter: string): Rule =>
  ofText((context, text) =>
    writing(context, [ascii(context, text)], 1, ([texts], bytes, output) =>
      context.arena.kernels.changeCase(texts!, context.size, firstLetter.charCodeAt(0), bytes, output),
    ),
  );

const sliced = (context: VectorContext, text: Step, skipped: number, length: number, isFromEnd: boolean): Step =>
  strictStep(context, "text", [text], (output, [texts]) =>
    context.arena.kernels.sliceTexts(texts!, context.size, skipped, length, isFromEnd, output),
  );

const endOf = (isFromEnd: boolean): Rule =>
  ofText((context, text, [count]) => {
    const length = constantCount(count);
    return length === undefined ? undefined : sliced(context, ascii(context, text), 0, length, isFromEnd);
  });

/** Null, and not empty, if the text ends before the part starts. */
const substring = ofText((context, text, [index, count]) => {
  const isToEnd = typeof count!.constant === "bigint" && count!.constant < 0n;
  const [skipped, length] = [constantCount(index), isToEnd ? Number(MAX_COUNT) : constantCount(count)];
  if (skipped === undefined || !length) return undefined;
  const { kernels } = context.arena;
  const part = sliced(context, ascii(context, text), skipped, length, false);
  const [empty, either] = [newMask(context), unionMaker(context)];
  const get = (wanted: Ptr): StepVector => {
    const { values, nulls, fallbacks } = part.get(wanted);
    kernels.fillMask(empty, context.size, false);
    // A text's length is its high half, so an empty one is below 2^32.
    kernels.markRange(values, 8, context.size, 0n, 0xffff_ffffn, empty);
    return { values, nulls: either(empty, nulls), fallbacks };
  };
  return { form: "text", get };
});

const trimming = (fromStart: boolean, fromEnd: boolean): Rule =>
  ofText((context, text, [given]) => {
    const chars = given ? constantText(given) : " ";
    if (chars === undefined || Buffer.byteLength(chars) !== chars.length) return undefined;
    const isTrimmed = context.arena.zeros(256);
    for (const byte of Buffer.from(chars)) context.arena.memory[isTrimmed + byte] = 0xff;
    return strictStep(context, "text", [text.as("text")], (output, [texts]) =>
      context.arena.kernels.trimTexts(texts!, context.size, isTrimmed, fromStart, fromEnd, output),
    );
  });

const replace = ofText((context, text, others) => {
  const [from, to] = others.map(constantText);
  if (!from || to === undefined) return undefined;
  const pair = textsOf(context.arena, [Buffer.from(from), Buffer.from(to)]);
  const growth = Math.max(Math.ceil(Buffer.byteLength(to) / Buffer.byteLength(from)), 1);
  return writing(context, [text.as("text")], growth, ([texts], bytes, output) =>
    context.arena.kernels.replaceTexts(texts!, context.size, pair, pair + 8, bytes, output),
  );
});

const like = ofText((context, text, [given, escapeArg]) => {
  const [pattern, escape] = [constantText(given), escapeArg ? constantText(escapeArg) : null];
  if (pattern === undefined || escape === undefined) return undefined;
  const pieces = likePieces(pattern, escape);
  const bytesOf = (char: string | null): Buffer => (char === null ? Buffer.of(ANY_BYTE) : Buffer.from(char));
  const address = textsOf(
    context.arena,
    pieces.map((piece) => Buffer.concat(piece.map(bytesOf))),
  );
  const input = pieces.some((piece) => piece.includes(null)) ? ascii(context, text) : text.as("text");
  return strictStep(context, "truth", [input], (mask, [texts]) =>
    context.arena.kernels.markLike(texts!, context.size, address, pieces.length, mask),
  );
});

function containing(context: VectorContext, text: Step, part: Step): Step {
  const { kernels } = context.arena;
  const positions = newValues(context);
  return strictStep(context, "truth", [text, part], (mask, [texts, parts]) => {
    kernels.findTexts(texts!, parts!, context.size, positions);
    kernels.fillMask(mask, context.size, false);
    kernels.markRange(positions, 8, context.size, 0n, MAX_COUNT, mask);
  });
}

const contains = ofText((context, text, [part]) =>
  isText(part!) ? containing(context, text.as("text"), part!.as("text")) : undefined,
);

/** Alternatives, flags, and the escapes and classes whose ends are hard to find. */
const INTRICATE_REGEX = /\||\(\?|\[\^?\]|\[:|\\(?![dswb])[a-z\d]/i;
const REGEX_TOKEN = /\\.|\[(?:\\.|[^\]])*\]|\{[\d,]*\}|./gs;

/** The longest text that every match of a regular expression is seen to hold. It may be empty. */
function requiredText(pattern: string): string {
  if (INTRICATE_REGEX.test(pattern)) return "";
  let [longest, run, depth] = ["", "", 0];
  for (const token of [...(pattern.match(REGEX_TOKEN) ?? []), "$"]) {
    depth += Number(token === "(") - Number(token === ")");
    if (depth === 0 && /^(?:[\w !"#%&',/:;<=>@~-]|\\[!-/:-@[-^{-~])$/.test(token)) run += token.at(-1)!;
    else {
      // A repetition may leave the last character out.
      const certain = /^[*?{+]/.test(token) ? run.slice(0, -1) : run;
      [longest, run] = [certain.length > longest.length ? certain : longest, ""];
    }
  }
  return longest;
}

/** Rules out the texts that lack what any match must hold, and leaves the others as fallback rows. */
const regexpLike = ofText((context, text, [pattern]) => {
  const required = requiredText(constantText(pattern) ?? "");
  if (required === "") return undefined;
  const mayMatch = containing(context, text.as("text"), constantStep(context, required, "text"));
  return withFallbacks(context, mayMatch, (truths, mask) => context.arena.kernels.copyMask(truths, context.size, mask));
});

const position = ofText((context, text, [part, from]) =>
  isText(part!) && (!from || from.constant === 0n)
    ? strictStep(context, "long", [ascii(context, text), part!.as("text")], (output, [texts, parts]) =>
        context.arena.kernels.findTexts(texts!, parts!, context.size, output),
      )
    : undefined,
);

export const TEXT_RULES: Record<string, Rule> = {
  concat,
  upper: changingCase("a"),
  lower: changingCase("A"),
  substring,
  left: endOf(false),
  right: endOf(true),
  trim: trimming(true, true),
  ltrim: trimming(true, false),
  rtrim: trimming(false, true),
  replace,
  like,
  contains_string: contains,
  regexp_like: regexpLike,
  strpos: position,
  strlen: ofText((context, text) =>
    strictStep(context, "long", [ascii(context, text)], (output, [texts]) =>
      context.arena.kernels.textLengths(texts!, context.size, output),
    ),
  ),
};
