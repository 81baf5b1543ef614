// CodeMirror, set up for Thaw's SQL. Tab moves the focus as usual, unless a completion is on offer.
import { acceptCompletion, autocompletion, closeCompletion, completionKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { SQLDialect } from "@codemirror/lang-sql";
import { bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tagHighlighter, tags } from "@lezer/highlight";
import { complete, type Vocabulary } from "./completion.ts";
import { statementAt, type Statement } from "./statement.ts";
import { KEYWORDS, TYPES } from "./words.ts";

export type Editor = ReturnType<typeof createEditor>;

export type EditorOptions = {
  text: string;
  vocabulary: () => Vocabulary;
  onRun: () => void;
  onChange: (text: string) => void;
};

const TOKEN_CLASSES = tagHighlighter([
  { tag: [tags.keyword, tags.null], class: "sql-keyword" },
  { tag: [tags.typeName, tags.standard(tags.name)], class: "sql-builtin" },
  { tag: [tags.number, tags.bool], class: "sql-number" },
  { tag: tags.string, class: "sql-string" },
  { tag: tags.special(tags.string), class: "sql-name" },
  { tag: tags.comment, class: "sql-comment" },
]);

/** Left to replace a selection itself, Chrome adds style attributes, and reports that the page's policy forbids them. */
function typeOverSelection({ inputType, data }: InputEvent, view: EditorView): boolean {
  if (inputType !== "insertText" || data === null || view.state.selection.main.empty) return false;
  view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
  return true;
}

/** Enter is not among these: it always makes a new line. */
const COMPLETION_KEYS = [
  ...completionKeymap.filter(({ key }) => key !== "Enter"),
  { key: "Tab", run: acceptCompletion },
];

const POSITION = /^line (\d+), column (\d+): /;
const TOKEN_AT_START = /^(?:"(?:[^"]|"")*"|'(?:[^']|'')*'|[\p{L}\p{N}_$]+|\S)/u;

/** Marks the place that a message about the statement names, if it names one and the statement is still there. */
function showError(view: EditorView, { sql, start }: Statement, message: string): void {
  const { doc } = view.state;
  const [prefix, line, column] = POSITION.exec(message) ?? [];
  if (!prefix || doc.sliceString(start, start + sql.length) !== sql) return;
  const first = doc.lineAt(start);
  const { from: lineStart, to: lineEnd } = doc.line(Math.min(doc.lines, first.number + Number(line) - 1));
  const from = Math.min(Math.max(start, lineStart) + Number(column) - 1, lineEnd);
  const to = from + (TOKEN_AT_START.exec(doc.sliceString(from, lineEnd))?.[0].length ?? 0);
  const diagnostic = { from, to, severity: "error", message: message.slice(prefix.length) } as const;
  view.dispatch(setDiagnostics(view.state, [diagnostic]), { selection: { anchor: from }, scrollIntoView: true });
}

export function createEditor(parent: HTMLElement, { text, vocabulary, onRun, onChange }: EditorOptions) {
  const lowered = (words: string[]): string => words.join(" ").toLowerCase();
  const dialect = SQLDialect.define({
    keywords: lowered(KEYWORDS),
    types: lowered(TYPES),
    builtin: lowered(vocabulary().functions.map(({ name }) => name)),
  });
  const run = (view: EditorView): boolean => {
    closeCompletion(view);
    view.dispatch(setDiagnostics(view.state, []));
    onRun();
    return true;
  };
  const view = new EditorView({
    parent,
    doc: text,
    extensions: [
      EditorView.cspNonce.of(document.querySelector<HTMLElement>("link[nonce]")?.nonce ?? ""),
      EditorView.contentAttributes.of({ "aria-label": "SQL" }),
      EditorView.lineWrapping,
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (!docChanged) return;
        onChange(state.doc.toString());
        view.dispatch(setDiagnostics(view.state, []));
      }),
      EditorView.domEventHandlers({ beforeinput: typeOverSelection }),
      dialect.language,
      syntaxHighlighting(TOKEN_CLASSES),
      lineNumbers(),
      history(),
      bracketMatching(),
      placeholder("SELECT …"),
      autocompletion({ override: [(context) => complete(vocabulary(), context)], icons: false, defaultKeymap: false }),
      keymap.of([{ key: "Mod-Enter", run }, ...COMPLETION_KEYS, ...defaultKeymap, ...historyKeymap]),
    ],
  });
  return {
    /** The selected text, or else the statement at the cursor. */
    statement: () => statementAt(view.state.doc.toString(), view.state.selection.main),
    insert: (inserted: string) => view.dispatch(view.state.replaceSelection(inserted)),
    showError: (statement: Statement, message: string) => showError(view, statement, message),
    destroy: () => view.destroy(),
    focus: () => view.focus(),
  };
}
