import { useEffect, useRef } from "hono/jsx/dom";
import { type Confirmation, useFrame } from "./frame.ts";
import { submitting } from "./parts.tsx";

const DURATIONS = {
  "": "until it is resumed",
  "15m": "15 minutes",
  "1h": "1 hour",
  "4h": "4 hours",
  "24h": "24 hours",
};

export function ConfirmDialog({ confirmation, onClose }: { confirmation: Confirmation; onClose(): void }) {
  const { title, consequence, details, verb, timed, run } = confirmation;
  const { change } = useFrame();
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    dialog.current?.addEventListener("close", onClose);
    dialog.current?.showModal();
  }, []);

  const submit = submitting((field) => {
    dialog.current?.close();
    change(verb.toLowerCase(), (send) => run(send, { reason: field("reason"), for: field("for") }));
  });
  return (
    <dialog ref={dialog} class={`card ${details ? "detailed" : ""}`} aria-label={title}>
      <form onSubmit={submit}>
        <h2>{title}</h2>
        <p>{consequence}</p>
        {details && <div class="details">{details}</div>}
        <label for="reason">Reason</label>
        <input
          id="reason"
          autofocus
          name="reason"
          maxlength={200}
          autocomplete="off"
          placeholder="goes in the audit record"
        />
        {timed && <label for="for">For</label>}
        {timed && (
          <select id="for" name="for">
            {Object.entries(DURATIONS).map(([value, text]) => (
              <option key={text} value={value}>
                {text}
              </option>
            ))}
          </select>
        )}
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="submit" class="primary">
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
