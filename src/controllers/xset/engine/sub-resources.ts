import { type KubeObject, matchesSelector, ownerReference } from "../../../index.ts";
import type { Attachment, Bare, SubResourceAdapter } from "./adapter.ts";
import { canonicalJson, hashOf } from "./hash.ts";
import { hasLabel, labelOf, parseId } from "./labels.ts";
import type { Member } from "./member.ts";
import { adopt, ownedBy } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { inWaves } from "./waves.ts";

/** The objects of one kind that a set keeps for its instance IDs. */
export class SubResources {
  readonly adapter: SubResourceAdapter;
  readonly #pass: Pass;
  readonly #templates: Map<string, { template: Bare; hash: string }>;
  readonly #byId: Map<number | undefined, KubeObject[]>;

  /** Lists them, after adopting those that an earlier set retained. */
  static async load(pass: Pass, adapter: SubResourceAdapter): Promise<SubResources> {
    const { client, set } = pass;
    const [objects, retained] = await Promise.all([
      client.list(adapter.kind, ownedBy(set)),
      listRetained(pass, adapter),
    ]);
    await inWaves(pass, retained, async (object) => {
      const adopted = structuredClone(object);
      adopt(adopted, set);
      objects.push(await client.update(adopted));
    });
    return new SubResources(pass, adapter, objects);
  }

  private constructor(pass: Pass, adapter: SubResourceAdapter, objects: KubeObject[]) {
    this.adapter = adapter;
    this.#pass = pass;
    this.#templates = new Map(
      adapter.templates(pass.set).map((t) => [t.metadata.name ?? "", { template: t, hash: hashOf(canonicalJson(t)) }]),
    );
    this.#byId = Map.groupBy(
      objects.filter(({ metadata }) => !metadata.deletionTimestamp),
      (object) => parseId(labelOf(object, pass.labels.instanceId)),
    );
  }

  of(id: number | undefined): KubeObject[] {
    return id === undefined ? [] : (this.#byId.get(id) ?? []);
  }

  /** Finds or creates the ID's object for each of the set's present templates, and attaches them to a new target. */
  async provide(target: Bare, id: number): Promise<void> {
    const attachments: Attachment[] = [];
    for (const [name, { template, hash }] of this.#templates) {
      const object = this.#fresh(id, name) ?? (await this.#create(id, name, template, hash));
      attachments.push({ template: name, name: object.metadata.name });
    }
    this.adapter.attach(target, attachments);
  }

  /** Whether a target is attached to something other than what the templates now describe. */
  changed({ id, target }: Member): boolean {
    return this.adapter.attachments(target).some(({ template, name }) => {
      const object = this.of(id).find(({ metadata }) => metadata.name === name);
      return this.#templates.get(template)?.hash !== (object && labelOf(object, this.#pass.labels.templateHash));
    });
  }

  /** The objects that go with a target when it moves to a new revision. */
  recreatedOnUpdate({ id }: Member): KubeObject[] {
    return this.adapter.recreateOnUpdate(this.#pass.set) ? this.of(id) : [];
  }

  /** A target's stale objects that nothing needs any more. */
  unused({ id, target }: Member): KubeObject[] {
    const { labels, set } = this.#pass;
    return this.of(id).filter((object) => {
      const template = labelOf(object, labels.templateName) ?? "";
      if (!this.#templates.has(template)) {
        return !this.adapter.attachments(target).some(({ name, inUse }) => inUse && name === object.metadata.name);
      }
      return !this.#isFresh(object) && this.#fresh(id, template) && !this.adapter.retainWhenScaled(set);
    });
  }

  async delete(objects: readonly KubeObject[]): Promise<void> {
    for (const object of objects) {
      await this.#pass.client.delete(this.adapter.kind, object);
      const id = parseId(labelOf(object, this.#pass.labels.instanceId));
      this.#byId.set(
        id,
        this.of(id).filter((other) => other !== object),
      );
    }
  }

  #isFresh(object: KubeObject): boolean {
    const { templateName, templateHash } = this.#pass.labels;
    const template = this.#templates.get(labelOf(object, templateName) ?? "");
    return template !== undefined && template.hash === labelOf(object, templateHash);
  }

  #fresh(id: number | undefined, template: string): KubeObject | undefined {
    return this.of(id).find((o) => labelOf(o, this.#pass.labels.templateName) === template && this.#isFresh(o));
  }

  #create(id: number, name: string, template: Bare, hash: string): Promise<KubeObject> {
    const { client, labels, set, spec } = this.#pass;
    const object = structuredClone(template);
    object.metadata = {
      ...object.metadata,
      name: undefined,
      generateName: `${set.metadata.name}-${name}-`,
      namespace: set.metadata.namespace,
      ownerReferences: [ownerReference(set)],
      labels: {
        ...object.metadata.labels,
        ...spec.selector.matchLabels,
        [labels.control]: "true",
        [labels.instanceId]: String(id),
        [labels.templateName]: name,
        [labels.templateHash]: hash,
      },
    };
    this.adapter.beforeCreate?.(object, set);
    return client.create(this.adapter.kind, object);
  }
}

async function listRetained({ client, labels, spec }: Pass, { kind }: SubResourceAdapter): Promise<KubeObject[]> {
  const { matchLabels = {} } = spec.selector;
  if (Object.keys(matchLabels).length === 0) return [];
  const found = await client.list(kind, { labels: { matchLabels: { ...matchLabels, [labels.control]: "true" } } });
  return found.filter(
    (object) =>
      !object.metadata.ownerReferences?.length &&
      !object.metadata.deletionTimestamp &&
      matchesSelector(spec.selector, object.metadata.labels) &&
      hasLabel(object, labels.instanceId) &&
      hasLabel(object, labels.templateHash) &&
      !hasLabel(object, labels.orphaned),
  );
}
