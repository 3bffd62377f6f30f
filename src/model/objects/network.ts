/** Calico's and Cilium's kinds, of which the client library has no models. */
import { z } from 'zod';
import { condition, type ObjectOf } from './meta.ts';
import { boolean, number, text } from './shape.ts';

export const ipPool = {
  spec: {
    cidr: text,
    blockSize: number,
    ipipMode: text,
    vxlanMode: text,
    natOutgoing: boolean,
    nodeSelector: text,
    disabled: boolean,
    allowedUses: [text],
    namespaceSelector: text,
    assignmentMode: text,
    disableBGPExport: boolean,
  },
};

export const bgpPeer = { spec: { node: text, nodeSelector: text, peerSelector: text, peerIP: text } };
export const bgpConfiguration = { spec: { nodeToNodeMeshEnabled: boolean } };
export const clusterInformation = { spec: { calicoVersion: text, clusterType: text } };
export const felixConfiguration = { spec: { bpfEnabled: boolean, iptablesBackend: text } };
export const ciliumNode = { spec: { ipam: { podCIDRs: [text] } } };
export const tigeraStatus = { status: { conditions: [condition] } };

export const installation = {
  spec: {
    calicoNetwork: {
      // Kept whole, since a move of a pool writes the list back.
      ipPools: [z.looseObject({ name: text.optional(), cidr: text, encapsulation: text.optional() })],
      linuxDataplane: text,
      nodeAddressAutodetectionV4: z.record(text, z.unknown()),
    },
  },
  status: { calicoVersion: text },
};

export type IpPool = ObjectOf<typeof ipPool>;
export type Installation = ObjectOf<typeof installation>;
