import * as z from "zod";
import type { ObjectOf } from "../../../../index.ts";
import {
  address,
  flag,
  immutable,
  list,
  neutronFilter,
  neutronSpec,
  neutronStatus,
  objectName,
  orcKind,
  reference,
  reported,
  revisionStatus,
  ruled,
  set,
  some,
  text,
} from "../../binding/schemas.ts";

const macAddress = z.string().max(32);
const vnicType = z.string().max(64);
const portSecurity = ruled(z.enum(["Enabled", "Disabled", "Inherit"]).default("Inherit"), {
  "oldSelf == 'Inherit' || self != 'Inherit'": "portSecurity cannot be changed to Inherit",
});
const hostID = some({ id: z.string().max(36), serverRef: objectName }).meta({ minProperties: 1, maxProperties: 1 });
const valueSpecs = z
  .array(z.object({ key: text(255), value: z.string().max(255) }))
  .max(128)
  .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["key"] });

const resource = some({
  ...neutronSpec,
  addresses: immutable("addresses", list(z.object({ subnetRef: objectName, ip: address.optional() }), 128)),
  allowedAddressPairs: list(z.object({ ip: address, mac: text(17).optional() }), 128),
  securityGroupRefs: set(objectName, 64),
  hostID: immutable("hostID", hostID),
  macAddress,
  vnicType,
  trustedVIF: flag,
  propagateUplinkStatus: immutable("propagateUplinkStatus", flag),
  valueSpecs: immutable("valueSpecs", valueSpecs),
}).extend({
  networkRef: reference("networkRef", "The Network that holds the port."),
  adminStateUp: flag.default(true),
  portSecurity,
});

export const Port = orcKind({
  kind: "Port",
  about: "A port in OpenStack Neutron.",
  columns: { Addresses: ".status.resource.fixedIPs[*].ip" },
  resource: ruled(resource, {
    "self.portSecurity != 'Disabled' || !has(self.securityGroupRefs)":
      "securityGroupRefs must be empty when portSecurity is set to Disabled",
    "self.portSecurity != 'Disabled' || !has(self.allowedAddressPairs)":
      "allowedAddressPairs must be empty when portSecurity is set to Disabled",
  }),
  filter: some({ ...neutronFilter, networkRef: objectName, adminStateUp: flag, macAddress }),
  status: {
    ...neutronStatus,
    ...revisionStatus,
    status: reported,
    networkID: reported,
    adminStateUp: flag,
    macAddress: reported,
    deviceID: reported,
    deviceOwner: reported,
    fixedIPs: list(some({ ip: reported, subnetID: reported }), 128),
    allowedAddressPairs: list(some({ ip: reported, mac: reported }), 128),
    securityGroups: list(reported, 64),
    portSecurityEnabled: flag,
    propagateUplinkStatus: flag,
    trustedVIF: flag,
    vnicType,
    hostID: z.string().max(128),
  },
});
export type Port = ObjectOf<typeof Port>;
