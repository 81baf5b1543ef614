import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "./hooks.ts";
import { Problem } from "./widgets.tsx";

type DialogProps = { title: string; onClose: () => void; children: ComponentChildren };

/** It is open for as long as it is rendered. Esc closes it, unless that would discard what was typed in a text area. */
export function Dialog({ title, onClose, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const [hasText, setHasText] = useState(false);
  useLayoutEffect(() => {
    const dialog = element.current!;
    dialog.showModal();
    // Closing gives the focus back to where it was.
    return () => dialog.close();
  }, []);
  return (
    <dialog
      ref={element}
      aria-label={title}
      onCancel={onClose}
      onInput={({ target }) => target instanceof HTMLTextAreaElement && setHasText(true)}
      onKeyDown={(event) => hasText && event.key === "Escape" && event.preventDefault()}
    >
      <div class="card">
        <h2>{title}</h2>
        {children}
      </div>
    </dialog>
  );
}

type ConfirmProps = Omit<DialogProps, "children"> & {
  children?: ComponentChildren;
  /** The label of the button that goes ahead. */
  action: string;
  /** Undefined while there is nothing to go ahead with. */
  onConfirm: (() => Promise<unknown>) | undefined;
};

/** The focus starts on a field or on "Back", so that a stray Enter changes nothing. */
export function Confirm({ title, action, onConfirm, onClose, children }: ConfirmProps) {
  const { isBusy, error, run } = useAction();
  return (
    <Dialog title={title} onClose={onClose}>
      {children}
      <Problem message={error} />
      <div class="toolbar">
        <button class="end" onClick={onClose}>
          Back
        </button>
        <button class="primary" aria-disabled={!onConfirm || isBusy} onClick={() => onConfirm && run(onConfirm)}>
          {action}
        </button>
      </div>
    </Dialog>
  );
}

export function DialogButton({ label, dialog }: { label: string; dialog: (close: () => void) => ComponentChildren }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button onClick={() => setOpen(true)}>{label}</button>
      {isOpen && dialog(() => setOpen(false))}
    </>
  );
}
