import type * as k8s from '@kubernetes/client-node';
import { condition, type ObjectOf } from './meta.ts';
import { boolean, type Kept, type Shape, stringMap, text } from './shape.ts';

const taint = { 'key!': text, value: text, 'effect!': text } satisfies Shape<k8s.V1Taint>;

export const node = {
  spec: { unschedulable: boolean, podCIDR: text, podCIDRs: [text], providerID: text, taints: [taint] },
  status: {
    addresses: [{ 'type!': text, 'address!': text }],
    allocatable: stringMap,
    conditions: [condition],
    nodeInfo: {
      kubeletVersion: text,
      containerRuntimeVersion: text,
      operatingSystem: text,
      architecture: text,
      osImage: text,
      kernelVersion: text,
      machineID: text,
      bootID: text,
    },
  },
} satisfies Shape<k8s.V1Node>;

export type Node = ObjectOf<typeof node>;
export type Taint = Kept<typeof taint>;
