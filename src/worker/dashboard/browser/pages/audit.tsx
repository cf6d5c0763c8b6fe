import type { AuditPage } from "../../../../protocol/admin/views.ts";
import { auditResult } from "../../../../protocol/admin/wording.ts";
import { read } from "../api.ts";
import { formatDate } from "../format.ts";
import { useFrame } from "../frame.ts";
import { Live } from "../live.tsx";
import { Pill, Section, Table } from "../parts.tsx";
import { linkTo } from "../place.ts";

export function AuditView() {
  const { cluster, token, before } = useFrame().place;
  const here = { page: "audit", cluster, token };
  return (
    <Live id={linkTo({ ...here, before })} load={() => read<AuditPage>("/v1/audit", { cluster, token, before })}>
      {({ entries, next }) => (
        <Section
          title="Audit record"
          note={cluster || token ? <a href={linkTo({ page: "audit" })}>Show every entry</a> : "newest first"}
        >
          <Table
            rows={entries}
            keyOf={({ id }) => `${id}`}
            columns={[
              { title: "Time", cell: ({ at }) => formatDate(at) },
              { title: "Token", cell: (entry) => <a href={linkTo({ ...here, token: entry.token })}>{entry.token}</a> },
              { title: "Action", cell: ({ action }) => action },
              {
                title: "Cluster",
                cell: (entry) =>
                  entry.cluster && <a href={linkTo({ ...here, cluster: entry.cluster })}>{entry.cluster}</a>,
              },
              { title: "Result", style: "status", cell: (entry) => <Pill text={auditResult(entry)} /> },
              { title: "Detail", style: "wide", cell: ({ detail }) => detail },
              { title: "Reason", style: "wide", cell: ({ reason }) => reason },
            ]}
          />
          {entries.length === 0 && <p class="empty">There is no such entry.</p>}
          {next !== undefined && (
            <footer class="more">
              <a href={linkTo({ ...here, before: `${next}` })}>Older entries</a>
            </footer>
          )}
        </Section>
      )}
    </Live>
  );
}
