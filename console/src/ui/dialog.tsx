import { type ComponentChildren, render } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Form, Input, Labelled } from "./form";
import { useAction, useUniqueId } from "./hooks";
import { Problem } from "./status";

/** Modal for as long as it is rendered. */
export function Dialog(props: {
  title: string;
  isWide?: boolean;
  onClose(): void;
  children: ComponentChildren;
}) {
  const element = useRef<HTMLDialogElement>(null);
  const titleId = useUniqueId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    return () => dialog?.close(); // Which gives the focus back.
  }, []);
  return (
    <dialog
      ref={element}
      class={props.isWide ? "wide" : undefined}
      aria-labelledby={titleId}
      onClose={props.onClose}
    >
      <h2 id={titleId}>{props.title}</h2>
      {props.children}
    </dialog>
  );
}

/** Closes once `onSubmit` has succeeded, and otherwise shows why it has not. */
export function FormDialog(props: {
  title: string;
  verb: string;
  isDangerous?: boolean;
  onSubmit(): Promise<unknown>;
  onClose(): void;
  children: ComponentChildren;
}) {
  const action = useAction();
  return (
    <Dialog title={props.title} onClose={props.onClose}>
      <Form class="stack" onSubmit={() => action.start(() => props.onSubmit().then(props.onClose))}>
        {props.children}
        <Problem error={action.error} />
        <div class="row end">
          <button type="button" onClick={props.onClose}>
            Cancel
          </button>
          <button
            type="submit"
            class={props.isDangerous ? "danger solid" : "primary"}
            aria-busy={action.isBusy}
          >
            {props.verb}
          </button>
        </div>
      </Form>
    </Dialog>
  );
}

function showUntilClosed(content: (close: () => void) => ComponentChildren): Promise<void> {
  const host = document.body.appendChild(document.createElement("div"));
  return new Promise((resolve) => {
    const close = () => {
      render(null, host);
      host.remove();
      resolve();
    };
    render(content(close), host);
  });
}

/** Asks before something is lost. */
export async function confirm(title: string, consequence: string, verb: string): Promise<boolean> {
  let isConfirmed = false;
  const onSubmit = async () => {
    isConfirmed = true;
  };
  await showUntilClosed((onClose) => (
    <FormDialog {...{ title, verb, onSubmit, onClose }} isDangerous>
      <p>{consequence}</p>
    </FormDialog>
  ));
  return isConfirmed;
}

interface Question {
  title: string;
  label: string;
  verb: string;
  initial?: string;
  onAnswer(text: string): Promise<unknown>;
}

function QuestionDialog(props: Question & { onClose(): void }) {
  const [text, setText] = useState(props.initial ?? "");
  return (
    <FormDialog {...props} onSubmit={() => props.onAnswer(text)}>
      <Labelled label={props.label}>
        <Input value={text} onValue={setText} required />
      </Labelled>
    </FormDialog>
  );
}

/** Asks for one line of text. */
export const ask = (question: Question) =>
  showUntilClosed((onClose) => <QuestionDialog {...question} onClose={onClose} />);
