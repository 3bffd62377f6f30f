import { z } from 'zod';
import { condition, metadata, text } from './meta.ts';

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- zod infers it from the shape
const withSpec = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.object({ metadata, spec: z.object(shape).partial().optional() });

export const ipPool = withSpec({
  cidr: text,
  blockSize: z.number(),
  ipipMode: text,
  vxlanMode: text,
  natOutgoing: z.boolean(),
  nodeSelector: text,
  disabled: z.boolean(),
  allowedUses: z.array(text),
  namespaceSelector: text,
  assignmentMode: text,
  disableBGPExport: z.boolean(),
});

export const bgpPeer = withSpec({ node: text, nodeSelector: text, peerSelector: text, peerIP: text });
export const bgpConfiguration = withSpec({ nodeToNodeMeshEnabled: z.boolean() });
export const clusterInformation = withSpec({ calicoVersion: text, clusterType: text });
export const felixConfiguration = withSpec({ bpfEnabled: z.boolean(), iptablesBackend: text });
export const ciliumNode = withSpec({ ipam: z.object({ podCIDRs: z.array(text).optional() }) });

export const installation = z.object({
  metadata,
  spec: z
    .object({
      calicoNetwork: z
        .object({
          // Kept whole, since a move of a pool writes the list back.
          ipPools: z.array(z.looseObject({ name: text.optional(), cidr: text, encapsulation: text.optional() })),
          linuxDataplane: text,
          nodeAddressAutodetectionV4: z.record(text, z.unknown()),
        })
        .partial(),
    })
    .partial()
    .optional(),
  status: z.object({ calicoVersion: text.optional() }).optional(),
});

export const tigeraStatus = z.object({
  metadata,
  status: z.object({ conditions: z.array(condition).optional() }).optional(),
});

export type IpPool = z.infer<typeof ipPool>;
export type BgpPeer = z.infer<typeof bgpPeer>;
export type Installation = z.infer<typeof installation>;
export type TigeraStatus = z.infer<typeof tigeraStatus>;
