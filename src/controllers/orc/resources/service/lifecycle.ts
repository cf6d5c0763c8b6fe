import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { bind } from "../../binding/bind.ts";
import { ifChanged, renaming, reportName } from "../../binding/fields.ts";
import { flag, KeystoneResource, text } from "../../openstack/answers.ts";
import { Service } from "./kind.ts";

export const services: AnyLifecycleOptions = bind({
  kind: Service,
  service: "identity",
  singular: "service",
  schema: KeystoneResource.extend({ type: text, enabled: flag }),
  identity: ({ name, spec }) => ({ name, type: spec.type }),
  query: ({ name, type }) => ({ name, type }),
  create: ({ name, spec }) => ({ name, description: spec.description, type: spec.type, enabled: spec.enabled }),

  changes: (service, wanted) => ({
    ...renaming(service, wanted),
    type: ifChanged(wanted.spec.type, service.type),
    enabled: ifChanged(wanted.spec.enabled, service.enabled),
  }),

  status: (service) => ({ ...reportName(service), type: service.type, enabled: service.enabled }),
});
