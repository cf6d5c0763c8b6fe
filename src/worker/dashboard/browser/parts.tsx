import { type Child, useEffect, useRef } from "hono/jsx/dom";
import { formatCount } from "./format.ts";
import { useFrame } from "./frame.ts";

export type Tone = "good" | "warn" | "bad" | "info" | "";

/** The colour of a state or an outcome. */
export function toneOf(word: string): Tone {
  if (["connected", "running", "success", "active", "done"].includes(word)) return "good";
  if (["silent", "new", "waiting", "slowed", "paused", "lost", "warn"].includes(word)) return "warn";
  if (["away", "error", "terminal", "failing"].includes(word)) return "bad";
  return ["queued", "requeue", "continue", "dry run"].includes(word) ? "info" : "";
}

export function Pill({ text, tone = toneOf(text), href }: { text: string; tone?: Tone; href?: string }) {
  const Tag = href ? "a" : "span";
  return (
    <Tag class={`pill ${tone}`} href={href}>
      {text}
    </Tag>
  );
}

export function Banner({ tone, children }: { tone: Tone; children: Child }) {
  return <p class={`banner ${tone}`}>{children}</p>;
}

export function Logo() {
  return <img src="/dashboard/icon.svg" alt="" width={26} height={26} />;
}

export function LabelChips({ labels }: { labels: Record<string, string> }) {
  return (
    <span class="chips">
      {Object.entries(labels).map(([key, value]) => (
        <span key={key} class="chip">{`${key}=${value}`}</span>
      ))}
    </span>
  );
}

/** A count that draws the eye only when it is not zero. */
export function Figure({ count, tone = "" }: { count: number; tone?: Tone | undefined }) {
  return <span class={count === 0 ? "faint" : `figure ${tone}`}>{formatCount(count)}</span>;
}

export function Tile({ label, value, note, tone = "" }: { label: string; value: Child; note?: Child; tone?: Tone }) {
  return (
    <div class="tile">
      <dt>{label}</dt>
      <dd class={`value ${tone}`}>{value}</dd>
      <dd class="muted">{note}</dd>
    </div>
  );
}

export function Section({ title, note, children }: { title: string; note?: Child; children: Child }) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="muted">{note}</span>
      </header>
      {children}
    </section>
  );
}

export interface Column<Row> {
  title: string;
  /** How it is laid out. On a phone a row is a card, in which `lead` and `wide` take a line each. */
  style?: "lead" | "wide" | "status" | "number" | "trend" | "actions";
  cell(row: Row): Child;
  /** Small print under the cell. */
  note?(row: Row): string;
}

interface TableProps<Row> {
  rows: readonly Row[];
  keyOf(row: Row): string;
  columns: Column<Row>[];
  /** What a row has been opened to, if it has. */
  opened?(row: Row): Child;
}

export function Table<Row>({ rows, keyOf, columns, opened }: TableProps<Row>) {
  return (
    <table>
      <thead>
        <tr>
          {columns.map(({ title, style }) => (
            <th key={title} scope="col" class={style}>
              <span>{title}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.flatMap((row) => {
          const below = opened?.(row);
          return [
            <tr key={keyOf(row)}>
              {columns.map(({ title, style, cell, note }) => (
                <td key={title} class={style} data-title={title}>
                  {cell(row)}
                  {note && <small>{note(row)}</small>}
                </td>
              ))}
            </tr>,
            ...(below
              ? [
                  <tr key={`${keyOf(row)} opened`} class="opened">
                    <td class="wide" colspan={columns.length}>
                      {below}
                    </td>
                  </tr>,
                ]
              : []),
          ];
        })}
      </tbody>
    </table>
  );
}

/** A section that is one table. It is left out while there are no rows. */
export function TableSection<Row>({ title, note, ...table }: TableProps<Row> & { title: string; note?: string }) {
  if (table.rows.length === 0) return null;
  return (
    <Section title={title} note={note}>
      <Table {...table} />
    </Section>
  );
}

/** Opens or closes a row. Which row is open is a field of the address, so that it can be linked to. */
export function Opener({ field, value, text }: { field: string; value: string; text: string }) {
  const { place, refine } = useFrame();
  const isOpen = place[field] === value;
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => void (isOpen && button.current?.scrollIntoView({ block: "nearest" })), [isOpen]);
  return (
    <button
      ref={button}
      type="button"
      class="opener"
      aria-expanded={`${isOpen}`}
      onClick={() => refine({ [field]: isOpen ? undefined : value })}
    >
      {text}
    </button>
  );
}

interface ChoiceProps {
  label: string;
  value: string | undefined;
  /** Each value's text. The empty value is the default. */
  options: Record<string, string>;
  onChoice(value: string): void;
}

export function Choice({ label, value = "", options, onChoice }: ChoiceProps) {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChoice((event.target as HTMLSelectElement).value)}>
      {Object.entries(options).map(([option, text]) => (
        <option key={text} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function ShowMore({ shown, total, onMore }: { shown: number; total?: number; onMore(): void }) {
  return (
    <footer class="more">
      <span class="muted">{`Showing ${formatCount(shown)}${total ? ` of ${formatCount(total)}` : ""}`}</span>
      <button type="button" onClick={onMore}>
        Show more
      </button>
    </footer>
  );
}

/** A form's `onSubmit`. `take` can ask what each field holds, and gets `undefined` for a blank one. */
export function submitting(take: (field: (name: string) => string | undefined) => void): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    take((name) => String(form.get(name) ?? "").trim() || undefined);
  };
}
