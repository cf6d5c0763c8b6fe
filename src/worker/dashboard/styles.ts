export const STYLES = /* css */ `
:root {
  color-scheme: light dark;
  --page: light-dark(#f4f6f8, #0c1116);
  --card: light-dark(#ffffff, #141b22);
  --raised: light-dark(#f1f4f6, #1d2630);
  --line: light-dark(#dfe4e9, #26313c);
  --edge: light-dark(#c3ccd5, #3b4957);
  --text: light-dark(#17212b, #e3eaf0);
  --muted: light-dark(#586675, #94a3b2);
  --accent: light-dark(#0a6c7e, #55c7da);
  --good: light-dark(#15703f, #5bd08d);
  --warn: light-dark(#8a5600, #efb84f);
  --bad: light-dark(#bb2433, #ff8585);
  --mono: ui-monospace, "SF Mono", "Cascadia Mono", Menlo, "DejaVu Sans Mono", monospace;
}
* { box-sizing: border-box; margin: 0; --tone: var(--muted); }
.good { --tone: var(--good); }
.warn { --tone: var(--warn); }
.bad { --tone: var(--bad); }
.info { --tone: var(--accent); }

body {
  background: var(--page); color: var(--text);
  font: 14px/1.45 Inter, system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere;
}
main { max-width: 1320px; margin: auto; padding: 24px; }
h1 { font-size: 22px; font-weight: 650; letter-spacing: -.01em; }
h2 { font-size: 15px; font-weight: 650; }
a { color: var(--accent); text-decoration: none; }
a:hover { text-decoration: underline; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
main:focus-visible { outline: none; }
code, pre, .mono { font-family: var(--mono); font-size: .92em; }
h1.mono { font-size: 19px; }
small { display: block; color: var(--muted); font-size: 12px; font-weight: 400; }
.muted, .faint { color: var(--muted); }
.figure { font-weight: 600; }
.figure:is(.good, .bad), .value:is(.warn, .bad) { color: var(--tone); }
.empty { padding: 28px 16px; color: var(--muted); text-align: center; }
.unseen, th.actions span { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
/* Keeps a right-to-left mark in a cluster's text from reordering what is around it. */
span, a, code { unicode-bidi: isolate; }

button, input, select {
  font: inherit; color: inherit; background: var(--card);
  border: 1px solid var(--edge); border-radius: 7px; padding: 4px 11px; min-height: 30px;
}
button { cursor: pointer; font-size: 13px; font-weight: 500; white-space: nowrap; }
button:hover { background: var(--raised); }
.quiet, .live { border-color: transparent; background: none; color: var(--muted); }
button.primary { background: var(--accent); border-color: transparent; color: var(--card); font-weight: 600; }
.live::before, .pill::before {
  content: ""; display: inline-block; width: 7px; height: 7px; margin: 0 6px 1px 0;
  border-radius: 50%; border: 1.5px solid var(--tone); background: var(--tone); box-sizing: border-box;
}
.live[aria-pressed=false] { text-decoration: line-through; }
.live[aria-pressed=false]::before { background: none; }

.top {
  display: flex; align-items: center; gap: 6px; height: 54px;
  padding: 0 max(24px, 50% - 636px); background: var(--card); border-bottom: 1px solid var(--line);
}
.brand { display: flex; flex: none; align-items: center; gap: 10px; color: var(--text); font-size: 16px; font-weight: 650; }
.top nav { display: flex; flex: 1; min-width: 0; margin-left: 4px; }
.top nav a { color: var(--muted); white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
.top nav a[aria-current] { color: var(--text); }
.top nav a::before { content: "/" / ""; display: inline-block; margin: 0 9px; color: var(--edge); }
.top .chip { flex: none; }

.title { display: flex; flex-wrap: wrap; align-items: center; gap: 8px 10px; margin-bottom: 18px; }
.title .actions { display: flex; gap: 8px; margin-left: auto; }
.card, .tile { background: var(--card); border: 1px solid var(--line); border-radius: 10px; }
.card { margin-bottom: 18px; overflow-x: auto; position: relative; }
.card > header { display: flex; align-items: baseline; justify-content: space-between; gap: 16px; padding: 13px 16px 9px; }
.card > header span { font-size: 12px; }
.tiles { display: grid; grid-template-columns: repeat(4, 1fr); gap: 14px; margin-bottom: 18px; }
.tile { padding: 13px 16px; font-size: 13px; }
.tile dt { color: var(--muted); font-weight: 500; }
.value { font-size: 26px; font-weight: 650; letter-spacing: -.02em; line-height: 1.35; }

.chips { display: inline-flex; flex-wrap: wrap; align-items: center; gap: 4px 6px; }
.chip { padding: 0 6px; border-radius: 5px; background: var(--raised); color: var(--muted); font: 11px/19px var(--mono); }
.pill, .banner, pre { background: color-mix(in srgb, var(--tone) 10%, transparent); }
.pill { padding: 2px 9px; border-radius: 99px; color: var(--tone); font-size: 12px; font-weight: 550; white-space: nowrap; }
.banner { margin-bottom: 18px; padding: 10px 14px; border-left: 3px solid var(--tone); border-radius: 6px; }
.toast {
  position: fixed; inset: auto 16px 24px; width: fit-content; margin: auto; padding: 10px 18px; border-radius: 9px;
  background: var(--text); color: var(--card); box-shadow: 0 6px 24px #0004;
}
.toast.bad { background: var(--bad); }

table { width: 100%; border-collapse: collapse; }
th { color: var(--muted); font-size: 12px; font-weight: 500; text-align: left; }
th, td { padding: 8px 10px; white-space: nowrap; }
td { border-top: 1px solid var(--line); }
:is(th, td):first-child { padding-left: 16px; }
:is(th, td):last-child { padding-right: 16px; }
tbody tr:hover { background: color-mix(in srgb, var(--raised) 55%, transparent); }
td.lead { width: 22%; min-width: 140px; font-weight: 550; white-space: normal; }
td.lead .chips { display: flex; }
td.wide { min-width: 140px; white-space: normal; }
.number, .actions { width: 1%; text-align: right; }
.trend, .status { width: 1%; }
.trend { padding-left: 20px; }
.title .actions { width: auto; }
.clamp { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; overflow: hidden; }
.look-up { display: flex; flex-wrap: wrap; gap: 8px; padding: 12px 16px; border-top: 1px solid var(--line); }
.look-up input { flex: 0 1 300px; min-width: 0; }

.chart { display: flex; align-items: center; gap: 8px; font-size: 13px; }
.chart svg { flex: none; width: clamp(56px, 24vw - 180px, 135px); height: 28px; overflow: visible; }
.chart span { min-width: 46px; }
.chart .axis { stroke: var(--line); }
.chart .runs { fill: var(--accent); opacity: .75; }
.chart .errors { fill: var(--bad); }
.chart .latency {
  fill: none; stroke: var(--accent); stroke-width: 1.5; stroke-linecap: round; stroke-linejoin: round;
  vector-effect: non-scaling-stroke;
}

.timeline { padding: 8px 16px 4px; list-style: none; }
.timeline li { display: grid; grid-template-columns: 88px minmax(0, 1fr); }
.timeline li > div { position: relative; padding: 0 0 18px 18px; border-left: 1px solid var(--line); --tone: inherit; }
.timeline li > div::before {
  content: ""; position: absolute; left: -5px; top: 6px; width: 9px; height: 9px; border-radius: 50%;
  background: var(--tone); outline: 3px solid var(--card);
}
.timeline .chips { column-gap: 10px; }
.timeline .pill::before { display: none; }
.write { margin-top: 5px; }
pre { margin-top: 7px; padding: 8px 12px; border-radius: 6px; white-space: pre-wrap; }

.sign-in { display: grid; place-items: center; min-height: 85vh; }
.sign-in form { display: grid; gap: 8px; width: min(100%, 370px); padding: 28px; }
.sign-in h1 { margin-bottom: 14px; font-size: 19px; }
.sign-in :is(input, button) { min-height: 38px; }
.sign-in .banner { margin: 4px 0; }

@media (max-width: 1000px) {
  main { padding: 14px 12px; }
  .top { padding: 0 4px 0 12px; gap: 0; }
  .top .brand span, .top nav a:first-child:not(:last-child), thead, td:empty { display: none; }
  .tiles { grid-template-columns: 1fr 1fr; gap: 10px; }
  .value { font-size: 21px; }
  button, input, select { min-height: 38px; }
  input, select { font-size: 16px; max-width: 100%; }
  table, tbody { display: block; }
  tbody tr { display: flex; flex-wrap: wrap; gap: 9px 20px; padding: 12px 16px; border-top: 1px solid var(--line); }
  tbody tr td:nth-child(n) { width: auto; min-width: 0; padding: 0; border: 0; text-align: left; white-space: normal; }
  td:not(.lead, .wide, .status, .actions)::before { content: attr(data-title); display: block; color: var(--muted); font-size: 11px; }
  td.lead, td.wide { flex: 1 0 100%; }
  td.lead:has(+ .status) { flex: 1 0 50%; }
  td.actions { margin-left: auto; align-self: end; }
  td.trend { flex: 1 0 44%; }
  /* A controller's name, state and button share its first line. */
  tr:has(.status):has(.trend) :is(.lead, .status, .actions) { order: -2; align-self: center; }
  tr:has(.status):has(.trend) .lead { flex-basis: 25%; }
  tr:has(.status):has(.trend)::before { content: ""; order: -1; flex: 1 0 100%; }
  .top nav a:not(:last-child) { flex: none; max-width: 55%; }
  .chart svg { flex: 1; }
  .look-up input { flex: 1 1 150px; }
  .timeline li { grid-template-columns: 76px minmax(0, 1fr); }
}
`;
