import * as z from "zod";
import type { ObjectOf } from "../../../../index.ts";
import {
  cidr,
  description,
  flag,
  immutable,
  int32,
  list,
  neutronFilter,
  neutronSpec,
  neutronStatus,
  orcKind,
  reported,
  revisionStatus,
  ruled,
  some,
} from "../../binding/schemas.ts";

const PROTOCOLS =
  "ah dccp egp esp gre icmp icmpv6 igmp ipip ipv6-encap ipv6-frag ipv6-icmp ipv6-nonxt ipv6-opts ipv6-route ospf pgm rsvp sctp tcp udp udplite vrrp";

const portNumber = int32.min(0).max(65_535);
const rangeOf = (protocols: string): string =>
  `has(self.portRange) && has(self.protocol) && self.protocol in [${protocols}]`;

const rule = ruled(
  some({
    description,
    direction: z.enum(["ingress", "egress"]),
    protocol: z.enum(PROTOCOLS.split(" ")),
    portRange: z.object({ min: portNumber, max: portNumber }).describe("For ICMP, min is the type and max the code."),
    remoteIPPrefix: cidr,
  }).extend({ ethertype: z.enum(["IPv4", "IPv6"]) }),
  {
    [`!(${rangeOf("'tcp', 'udp', 'dccp', 'sctp', 'udplite'")}) || self.portRange.min <= self.portRange.max`]:
      "portRange.max must not be less than portRange.min",
    [`!(${rangeOf("'icmp', 'icmpv6'")}) || (self.portRange.min <= 255 && self.portRange.max <= 255)`]:
      "for ICMP, portRange.min and portRange.max must be at most 255",
  },
);

export const SecurityGroup = orcKind({
  kind: "SecurityGroup",
  about: "A security group in OpenStack Neutron.",
  resource: some({
    ...neutronSpec,
    stateful: immutable("stateful", flag),
    rules: list(rule, 256).describe("Every rule of the group. Any other is deleted, Neutron's default ones too."),
  }),
  filter: some(neutronFilter),
  status: {
    ...neutronStatus,
    ...revisionStatus,
    stateful: flag,
    rules: list(
      some({
        id: reported,
        description: reported,
        direction: reported,
        ethertype: reported,
        protocol: reported,
        portRange: some({ min: int32, max: int32 }),
        remoteGroupID: reported,
        remoteIPPrefix: reported,
      }),
      256,
    ),
  },
});
export type SecurityGroup = ObjectOf<typeof SecurityGroup>;
